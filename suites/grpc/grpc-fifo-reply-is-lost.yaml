format: 1
name: grpc-fifo-reply-is-lost
about: >-
  A reply with messages never arrives. The next receive has the same attempt id, and so gets them
  again.
proves: [receive-attempt-id]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
steps:
  - produce: {count: 3, properties: {__SHARDINGKEY: g1}}
  - fault: {request: receive, do: drop_reply}
  - launch: a
  - until: {succeeded: 0..3, within: 1m}
  - produce: {count: 2, properties: {__SHARDINGKEY: g1}}
