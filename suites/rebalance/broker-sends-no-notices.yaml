format: 1
name: broker-sends-no-notices
about: >-
  The group has notices switched off. Members find each other by their timers.
proves: [rebalance-trigger]
topics: {orders: {queues: 2}}
broker: {notify_members: false}
steps:
  - start: a
  - start: b
  - wait: 1m
  - stop: b
  - produce: {count: 4}
  - until: {succeeded: 0..4}
