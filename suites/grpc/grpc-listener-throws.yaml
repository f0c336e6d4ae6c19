format: 1
name: grpc-listener-throws
about: >-
  An exception is a failure like any other.
proves: [retry-null-or-throw]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc}
listener:
  - {messages: 1, attempt: 1, then: throw}
steps:
  - produce: {count: 3}
  - start: a
