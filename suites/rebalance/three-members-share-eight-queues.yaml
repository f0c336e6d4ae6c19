format: 1
name: three-members-share-eight-queues
about: >-
  Members join one by one. Eight queues on two brokers end up in runs of 3, 3 and 2.
proves: [rebalance-allocation, rebalance-trigger]
topics: {orders: {queues: 4}}
broker: {brokers: 2}
steps:
  - start: c
  - start: a
  - start: b
  - wait: 1m
  - produce: {count: 16}
  - until: {succeeded: 0..16}
