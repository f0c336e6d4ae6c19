format: 1
name: rolling-restart-under-traffic
about: >-
  Three members restart in turn, one under a new name, while calls run and some fail.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 6}}
broker: {delay_levels: 1s}
listener:
  - {messages: [7, 23, 41, 58], attempt: 1, takes: 3s, then: fail}
  - {takes: 2s}
steps:
  - start: a
  - start: b
  - start: c
  - produce: {count: 80, every: 500ms}
  - wait: 5s
  - restart: a
  - wait: 8s
  - new_identity: b
  - restart: b
  - wait: 8s
  - restart: c
  - until: {succeeded: 0..80}
