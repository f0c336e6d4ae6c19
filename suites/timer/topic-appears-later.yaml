format: 1
name: topic-appears-later
about: >-
  One of a consumer's two topics is created only after it has subscribed.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}, refunds: {queues: 2, exists: false}}
consumers:
  a: {subscribe: {orders: "*"}}
steps:
  - start: a
  - subscribe: {consumer: a, topic: refunds}
  - wait: 10s
  - create_topic: refunds
  - produce: {topic: refunds, count: 4}
  - until: {succeeded: 0..4}
