format: 1
name: members-differ-in-settings
about: >-
  Two members with different threads and batch sizes share two topics, each topic on its own.
proves: [rebalance-allocation, delivery-at-least-once]
topics: {orders: {queues: 3}, refunds: {queues: 1}}
consumers:
  a: {settings: {threads: 1}}
  b: {settings: {batch_size: 8, pull_batch_size: 8}}
steps:
  - start: a
  - start: b
  - produce: {topic: orders, count: 30}
  - produce: {topic: refunds, count: 5}
  - wait: 1m
