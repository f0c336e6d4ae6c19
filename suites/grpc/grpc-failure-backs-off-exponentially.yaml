format: 1
name: grpc-failure-backs-off-exponentially
about: >-
  The group's policy is exponential, so each nack asks for three times the last delay, up to the
  maximum.
proves: [nack-delay]
topics: {orders: {queues: 1}}
broker: {backoff: {exponential: {initial: 2s, max: 10s, multiplier: 3}}}
consumer: {protocol: grpc}
listener:
  - {messages: 0, attempt: 1..5, then: fail}
steps:
  - produce: {count: 2}
  - start: a
