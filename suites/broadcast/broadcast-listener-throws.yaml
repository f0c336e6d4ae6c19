format: 1
name: broadcast-listener-throws
about: >-
  A broadcasting listener throws. The message is dropped like any failure, and a restart does not
  bring it back.
proves: [broadcast-drop-failure]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
listener:
  - {messages: 1, then: throw}
steps:
  - produce: {count: 5}
  - start: a
  - until: {delivered: 0..5}
  - wait: 20s
  - restart: a
  - produce: {count: 2}
  - until: {succeeded: 5..7}
