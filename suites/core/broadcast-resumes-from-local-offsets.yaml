format: 1
name: broadcast-resumes-from-local-offsets
about: >-
  Each member gets every message, and a failure is dropped. A member that restarts goes on from
  its own file, for the broker holds no offset.
proves: [broadcast-all-queues, broadcast-drop-failure, broadcast-resume]
topics: {orders: {queues: 2}}
consumer: {mode: broadcasting}
listener:
  - {messages: 2, then: fail}
steps:
  - start: a
  - start: b
  - produce: {count: 10}
  - until: {delivered: 0..10, consumer: a}
  - until: {delivered: 0..10, consumer: b}
  - wait: 20s
  - stop: a
  - produce: {count: 10}
  - start: a
  - until: {delivered: 10..20, consumer: a}
