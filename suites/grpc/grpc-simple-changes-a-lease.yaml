format: 1
name: grpc-simple-changes-a-lease
about: >-
  The application changes a lease and then acks, which takes the new handle.
proves: [handle-current, simple-faithful]
topics: {orders: {queues: 1}}
consumer: {style: simple, invisible_time: 10s, pull_batch_size: 4}
listener:
  - {messages: 0, suspend: 25s}
  - {messages: 1, attempt: 1, suspend: 3s, then: fail}
steps:
  - produce: {count: 3}
  - start: a
