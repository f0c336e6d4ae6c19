format: 1
name: grpc-simple-subscription-changes
about: >-
  A simple consumer takes turns among its topics, and follows a change of tags and an unsubscribe.
proves: [receive-subscription]
topics: {orders: {queues: 1}, refunds: {queues: 1}}
consumer: {style: simple, invisible_time: 10s, pull_batch_size: 4}
consumers: {a: {subscribe: {orders: paid, refunds: "*"}}}
steps:
  - produce: {topic: orders, count: 2, tag: paid}
  - produce: {topic: refunds, count: 2}
  - start: a
  - until: {succeeded: 0..4}
  - subscribe: {consumer: a, topic: orders, tags: new}
  - unsubscribe: {consumer: a, topic: refunds}
  - wait: 60s
  - produce: {topic: refunds, count: 1}
  - produce: {topic: orders, count: 1, tag: new}
  - until: {succeeded: 5}
