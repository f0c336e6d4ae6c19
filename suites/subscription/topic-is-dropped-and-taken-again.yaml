format: 1
name: topic-is-dropped-and-taken-again
about: >-
  A consumer unsubscribes from one of two topics, and later returns to it. It misses nothing that
  came meanwhile.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}, refunds: {queues: 1}}
steps:
  - produce: {topic: refunds, count: 3}
  - start: a
  - until: {succeeded: 0..3}
  - unsubscribe: {consumer: a, topic: refunds}
  - wait: 40s
  - produce: {topic: refunds, count: 3}
  - produce: {topic: orders, count: 3}
  - until: {succeeded: 6..9}
  - subscribe: {consumer: a, topic: refunds}
  - until: {succeeded: 3..6}
