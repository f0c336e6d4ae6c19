format: 1
name: several-queues-are-revoked-at-once
about: >-
  Under steady traffic, each member that joins takes several queues from the others. They commit
  every queue that they lose, wherever their commit timers stand.
proves: [rebalance-revoke]
topics: {orders: {queues: 24}}
listener:
  - {takes: 200ms}
steps:
  - start: a
  - produce: {count: 360, every: 250ms}
  - wait: 16s
  - start: b
  - wait: 17s
  - start: c
  - wait: 18s
  - start: d
  - until: {succeeded: 0..360}
