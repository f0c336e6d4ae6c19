format: 1
name: grpc-fifo-listener-always-returns-null
about: A FIFO listener returns null at every attempt. The message becomes a dead letter, and its group moves on.
proves: [fifo-dead-letter, retry-null-or-throw]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {messages: 0, then: return_null}
steps:
  - produce: {count: 2, properties: {__SHARDINGKEY: g1}}
  - start: a
