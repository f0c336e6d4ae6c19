format: 1
name: grpc-fifo-gives-up
about: >-
  A message fails at every attempt, under an exponential policy. It is forwarded, and its group
  moves on.
proves: [fifo-dead-letter, fifo-attempts]
topics: {orders: {queues: 1}}
broker: {backoff: {exponential: {initial: 2s, max: 1m, multiplier: 3}}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3, properties: {__SHARDINGKEY: g1}}
  - start: a
  - until: {succeeded: 2}
