format: 1
name: notice-of-leaving-is-lost
about: >-
  A member is killed, and the broker's notice never reaches the other. Its timer finds the
  orphaned queues.
proves: [rebalance-trigger]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - start: b
  - wait: 40s
  - fault: {request: members_changed, consumer: a, times: always, do: drop_request}
  - kill: b
  - produce: {count: 8}
  - until: {succeeded: 0..8}
