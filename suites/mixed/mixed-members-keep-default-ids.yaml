format: 1
name: mixed-members-keep-default-ids
about: >-
  No member sets an instance name, so each client makes its id in its own way. The ids must differ,
  and all must put them and twelve queues in one order.
proves: [rebalance-client-id, rebalance-allocation]
topics: {orders: {queues: 12}}
consumers:
  a: {instance: default}
  b: {instance: default}
  c: {instance: default}
steps:
  - start: a
  - start: b
  - start: c
  - wait: 1m
  - produce: {count: 24}
  - until: {succeeded: 0..24}
expect: {duplicates: 0}
