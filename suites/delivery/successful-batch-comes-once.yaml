format: 1
name: successful-batch-comes-once
about: >-
  Batches succeed, and a retry would have time to arrive. No message comes again.
proves: [delivery-repeats]
needs: [batch_size]
topics: {orders: {queues: 1}}
consumer: {batch_size: 3}
steps:
  - produce: {count: 6}
  - start: a
  - until: {succeeded: 0..6}
  - wait: 15s
