format: 1
name: broadcast-listener-fails
about: >-
  A broadcast message fails and is dropped. The offset moves past it, so a restart replays
  nothing.
proves: [broadcast-drop-failure]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
listener:
  - {messages: 2, then: fail}
steps:
  - start: a
  - produce: {count: 10}
  - until: {delivered: 0..10}
  - wait: 20s
  - restart: a
  - produce: {count: 1}
  - until: {succeeded: 10}
