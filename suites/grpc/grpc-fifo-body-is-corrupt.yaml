format: 1
name: grpc-fifo-body-is-corrupt
about: >-
  A body in a FIFO reply does not fit its digest. It is forwarded without a call.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
steps:
  - produce: {count: 3, properties: {__SHARDINGKEY: g1}}
  - fault: {request: receive, do: corrupt}
  - start: a
