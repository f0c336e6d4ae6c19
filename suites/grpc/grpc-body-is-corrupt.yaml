format: 1
name: grpc-body-is-corrupt
about: >-
  A body does not fit its digest. It is nacked without a call, and comes back sound.
proves: [delivery-intact, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc}
steps:
  - produce: {count: 3}
  - fault: {request: receive, do: corrupt}
  - start: a
