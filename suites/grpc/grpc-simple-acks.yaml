format: 1
name: grpc-simple-acks
about: >-
  The application receives in batches, acks what succeeds, and lets a failure's lease run out.
proves: [simple-faithful, ack-only-success, delivery-intact]
topics: {orders: {queues: 2}}
consumer: {style: simple, invisible_time: 10s, pull_batch_size: 4}
listener:
  - {messages: 2, attempt: 1, then: fail}
steps:
  - produce: {count: 9, tag: paid, keys: [k1], properties: {region: east}}
  - start: a
