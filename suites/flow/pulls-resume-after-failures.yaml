format: 1
name: pulls-resume-after-failures
about: >-
  More messages fail than the cache may hold. They are sent back and leave it, so pulls go on.
proves: [flow-count, delivery-at-least-once]
needs: [queue_max_messages]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, reply_max_messages: 6}
consumer: {queue_max_messages: 4}
listener:
  - {messages: 0..12, attempt: 1, then: fail}
steps:
  - produce: {count: 24}
  - start: a
  - until: {succeeded: 0..24}
