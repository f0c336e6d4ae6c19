format: 1
name: failed-batch-is-sent-back-whole
about: >-
  A batch of four fails. Each of its messages gets a send-back of its own.
proves: [retry-send-back]
needs: [batch_size]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {batch_size: 4}
listener:
  - {messages: 5, attempt: 1, then: fail}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 0..12}
