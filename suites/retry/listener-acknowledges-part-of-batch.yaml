format: 1
name: listener-acknowledges-part-of-batch
about: >-
  Of three batches of four, the listener acknowledges two messages, none and all. Exactly the rest
  are sent back.
proves: [retry-ack-index]
needs: [batch_size]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {batch_size: 4}
listener:
  - {messages: 0, attempt: 1, ack: 2}
  - {messages: 4, attempt: 1, ack: 0}
  - {messages: 8, attempt: 1, ack: 4}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 0..12}
