format: 1
name: topic-is-added-while-running
about: >-
  A running consumer subscribes to a second topic, and gets its backlog.
proves: [subscription-register, delivery-at-least-once]
topics: {orders: {queues: 1}, refunds: {queues: 2}}
consumers:
  a: {subscribe: {orders: "*"}}
steps:
  - produce: {topic: orders, count: 2}
  - produce: {topic: refunds, count: 4}
  - start: a
  - until: {succeeded: 0..2}
  - subscribe: {consumer: a, topic: refunds}
  - until: {succeeded: 2..6}
