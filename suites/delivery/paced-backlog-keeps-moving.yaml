format: 1
name: paced-backlog-keeps-moving
about: >-
  A backlog takes three replies, with a short pull interval between them. None waits for long.
proves: [delivery-stall]
needs: [pull_interval, pull_batch_size]
topics: {orders: {queues: 1}}
consumer: {pull_interval: 200ms, pull_batch_size: 2}
steps:
  - produce: {count: 6}
  - start: a
  - until: {succeeded: 0..6, within: 8m}
