format: 1
name: limit-of-two-gives-three-deliveries
about: >-
  With two retries allowed, one message fails three times and is dead-lettered, and another
  succeeds on its last try.
proves: [retry-count]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {max_retries: 2}
listener:
  - {messages: 0, then: fail}
  - {messages: 1, attempt: 1..3, then: fail}
steps:
  - produce: {count: 2}
  - start: a
  - until: {delivered: 0..2, count: 3}
