format: 1
name: retries-then-dead-letters
about: >-
  A message that always fails is delivered 17 times, and then goes to the dead-letter queue.
proves: [retry-count, retry-send-back, delivery-retry-identity]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 1, count: 17, within: 3m}
