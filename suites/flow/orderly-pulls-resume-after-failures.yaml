format: 1
name: orderly-pulls-resume-after-failures
about: >-
  More messages fail than the cache may hold. They are dead-lettered and leave it, so pulls go on.
proves: [flow-count, delivery-at-least-once]
needs: [queue_max_messages, max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, reply_max_messages: 6}
consumer: {queue_max_messages: 4, orderly: true, max_retries: 1}
listener:
  - {messages: 0..12, then: fail}
steps:
  - produce: {count: 24}
  - start: a
  - until: {succeeded: 12..24}
