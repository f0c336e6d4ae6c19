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
  - start: a
  - produce: {count: 5}
  - until: {delivered: 0..5}
  - wait: 20s
  - restart: a
  - produce: {count: 2}
  - until: {succeeded: 5..7}
