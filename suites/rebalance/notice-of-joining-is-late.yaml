format: 1
name: notice-of-joining-is-late
about: >-
  The notice that a member has joined is 10 seconds late, so for a while two members read the same
  queues.
proves: [rebalance-allocation, delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 40, every: 1s}
  - wait: 5s
  - fault: {request: members_changed, consumer: a, times: always, do: {delay: 10s}}
  - start: b
  - wait: 1m
