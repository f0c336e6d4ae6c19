format: 1
name: grpc-unsubscribes
about: >-
  The consumer drops one of two topics, and receives no more from it.
proves: [receive-subscription]
topics: {orders: {queues: 1}, refunds: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - start: a
  - wait: 10s
  - unsubscribe: {consumer: a, topic: refunds}
  - wait: 60s
  - produce: {topic: refunds, count: 1}
  - produce: {topic: orders, count: 1}
  - wait: 25s
