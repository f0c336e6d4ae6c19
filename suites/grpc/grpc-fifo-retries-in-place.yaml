format: 1
name: grpc-fifo-retries-in-place
about: >-
  A message fails twice, after the group's delays, and succeeds at its last attempt. The next one
  waits.
proves: [fifo-sequence, fifo-attempts, nack-delay]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [3s, 9s]}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {messages: 0, attempt: 1..3, then: fail}
steps:
  - produce: {count: 3, properties: {__SHARDINGKEY: g1}}
  - start: a
