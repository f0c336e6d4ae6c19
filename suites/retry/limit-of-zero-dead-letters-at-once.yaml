format: 1
name: limit-of-zero-dead-letters-at-once
about: >-
  With no retries allowed, the first failure goes to the dead-letter queue.
proves: [retry-count]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {max_retries: 0}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 0..3}
