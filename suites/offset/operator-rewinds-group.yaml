format: 1
name: operator-rewinds-group
about: >-
  An operator resets a running group to the first offset, and it consumes everything again.
proves: [offset-moved]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 10}
  - start: a
  - until: {committed: 10}
  - wait: 10s
  - reset_offset: {to: first}
  - until: {succeeded: 0..10, count: 2}
