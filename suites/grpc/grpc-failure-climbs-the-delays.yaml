format: 1
name: grpc-failure-climbs-the-delays
about: >-
  A message fails until it is a dead letter. Each nack asks for the next delay of the group's list,
  and then for its last.
proves: [nack-failure, nack-delay]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [2s, 7s, 4s]}}
consumer: {protocol: grpc, max_retries: 4}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
