format: 1
name: tags-change-while-running
about: >-
  A running consumer changes its tags. The broker must take the new expression.
proves: [subscription-register]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: paid}}
steps:
  - produce: {count: 2, tag: paid}
  - start: a
  - until: {succeeded: 0..2}
  - wait: 10s
  - subscribe: {consumer: a, topic: orders, tags: shipped}
  - wait: heartbeat_interval + 30s
  - produce: {count: 2, tag: shipped}
  - until: {succeeded: 2..4, within: 30s}
