format: 1
name: broadcast-consumer-is-killed-mid-call
about: >-
  A broadcasting consumer is killed while one call runs. It resumes at that message, neither after
  it nor from the start.
proves: [broadcast-resume]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
listener:
  - {messages: 6, attempt: 1, then: hang}
steps:
  - start: a
  - produce: {count: 10}
  - until: {delivered: 0..10}
  - wait: 20s
  - kill: a
  - start: a
  - until: {succeeded: 0..10}
