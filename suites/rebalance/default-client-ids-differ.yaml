format: 1
name: default-client-ids-differ
about: >-
  Two members set no instance name. Their client ids must differ, or both take the same half of
  the queues.
proves: [rebalance-client-id]
topics: {orders: {queues: 4}}
consumers:
  a: {instance: default}
  b: {instance: default}
steps:
  - start: a
  - start: b
  - wait: 10s
  - produce: {count: 8}
  - until: {succeeded: 0..8}
