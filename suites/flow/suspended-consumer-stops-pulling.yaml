format: 1
name: suspended-consumer-stops-pulling
about: >-
  A suspended consumer starts no new pull, and catches up when it is resumed.
proves: [flow-pauses]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 20, every: 2s}
  - until: {succeeded: 0..3}
  - suspend: a
  - wait: 30s
  - resume: a
  - until: {succeeded: 0..20}
