format: 1
name: broadcast-pulls-resume-after-failures
about: >-
  More messages fail than the cache may hold. They are dropped and leave it, so pulls go on.
proves: [flow-count, broadcast-all-queues]
needs: [queue_max_messages]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, reply_max_messages: 6}
consumer: {queue_max_messages: 4, mode: broadcasting}
listener:
  - {messages: 0..12, then: fail}
steps:
  - produce: {count: 24}
  - start: a
  - until: {delivered: 0..24}
