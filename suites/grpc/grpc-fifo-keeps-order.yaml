format: 1
name: grpc-fifo-keeps-order
about: >-
  Slow calls in two message groups of one queue. Within a group, each waits for the one before.
proves: [fifo-sequence]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {messages: [0, 4], takes: 3s}
steps:
  - produce: {count: 4, properties: {__SHARDINGKEY: g1}}
  - produce: {count: 3, properties: {__SHARDINGKEY: g2}}
  - produce: {count: 2, properties: {__SHARDINGKEY: g1}}
  - start: a
