format: 1
name: grpc-fifo-listener-throws
about: >-
  An exception under FIFO is a failure like any other.
proves: [fifo-attempts]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {messages: 0, attempt: 1, then: throw}
steps:
  - produce: {count: 2, properties: {__SHARDINGKEY: g1}}
  - start: a
