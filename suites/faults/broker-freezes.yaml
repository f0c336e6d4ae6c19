format: 1
name: broker-freezes
about: >-
  The broker stops answering for 45 seconds with its connections open, while messages fail.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 2..4, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 0..6}
  - pause_server: broker-a
  - wait: 45s
  - unpause_server: broker-a
  - produce: {count: 4}
  - until: {succeeded: 0..10}
