format: 1
name: broker-is-killed-for-seconds
about: >-
  The broker dies while calls run and fail, and returns without its members and its latest
  offsets.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
listener:
  - {messages: 10..14, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 14}
  - start: a
  - until: {delivered: 0..14}
  - kill_server: broker-a
  - wait: 10s
  - start_server: broker-a
  - produce: {count: 6}
  - until: {succeeded: 0..20}
