format: 1
name: pop-batch-succeeds-in-part
about: >-
  The listener acknowledges half of a batch. That half is acked, and the rest nacked.
proves: [ack-only-success, nack-failure]
needs: [batch_size]
topics: {orders: {queues: 1}}
consumer: {style: pop, batch_size: 4}
listener:
  - {messages: 0, attempt: 1, ack: 2}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
