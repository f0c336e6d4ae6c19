format: 1
name: backlog-is-read-from-disk
about: >-
  A backlog that is no longer in memory comes in replies of 8 messages or 64 KiB.
proves: [delivery-pull-chain, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {cold_reads: true}
steps:
  - produce: {count: 30}
  - produce: {count: 10, size: 30KiB}
  - start: a
  - until: {succeeded: 0..40}
