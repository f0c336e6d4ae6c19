format: 1
name: mixed-members-share-queues
about: >-
  Four members share ten queues on two brokers, which do not divide evenly. Each works out its share
  alone, so all must sort and cut alike.
proves: [rebalance-allocation, delivery-at-least-once]
topics: {orders: {queues: 5}}
broker: {brokers: 2}
steps:
  - start: c
  - start: b
  - start: d
  - start: a
  - wait: 1m
  - produce: {count: 20}
  - until: {succeeded: 0..20}
expect: {duplicates: 0}
