format: 1
name: member-joins-and-leaves
about: >-
  Under steady traffic a member joins, and later stops. The other follows the broker's notice each
  time.
proves: [rebalance-trigger, rebalance-revoke]
topics: {orders: {queues: 4}}
consumer: {rebalance_interval: 2m}
steps:
  - start: a
  - produce: {count: 100, every: 1s}
  - wait: 10s
  - start: b
  - wait: 45s
  - stop: b
  - until: {succeeded: 0..100}
