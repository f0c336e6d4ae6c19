format: 1
name: two-groups-share-a-process
about: >-
  Two groups in one process each get every message. One stops and starts again, and the other must
  not notice.
proves: [delivery-at-least-once]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumers:
  a: {group: billing, process: app}
  b: {group: shipping, process: app}
listener:
  - {messages: [1, 12], attempt: 1, then: fail}
steps:
  - start: a
  - start: b
  - produce: {count: 30, every: 1s}
  - until: {succeeded: 0..5, consumer: a}
  - stop: a
  - until: {succeeded: 0..15, consumer: b}
  - start: a
