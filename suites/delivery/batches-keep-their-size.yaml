format: 1
name: batches-keep-their-size
about: >-
  With a batch size of 4, a call holds at most 4 messages of one reply, in ascending order.
proves: [delivery-batch]
needs: [batch_size]
topics: {orders: {queues: 2}}
consumer: {batch_size: 4}
steps:
  - produce: {count: 74}
  - start: a
  - until: {succeeded: 0..74}
