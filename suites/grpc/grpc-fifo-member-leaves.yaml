format: 1
name: grpc-fifo-member-leaves
about: >-
  A member stops during a call. The other takes the queue over, in order.
proves: [fifo-sequence]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {takes: 2s}
steps:
  - produce: {count: 6, properties: {__SHARDINGKEY: g1}}
  - start: a
  - until: {delivered: 1}
  - launch: b
  - stop: a
