format: 1
name: grpc-simple-acks-too-late
about: >-
  The application acks, and changes a lease, after the lease has run out. It is told of each
  refusal.
proves: [simple-faithful]
topics: {orders: {queues: 1}}
consumer: {style: simple, invisible_time: 10s, pull_batch_size: 4}
listener:
  - {messages: 0, attempt: 1, takes: 11s}
  - {messages: 1, attempt: 1, takes: 11s, suspend: 15s, then: fail}
steps:
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0, count: 2}
  - produce: {count: 1}
