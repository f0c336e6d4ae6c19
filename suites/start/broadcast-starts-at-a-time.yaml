format: 1
name: broadcast-starts-at-a-time
about: >-
  A member starts from 40 seconds ago. It skips the older messages, and gets the newer ones.
proves: [start-position]
needs: [start_from, start_lookback]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, start_from: timestamp, start_lookback: 40s}
steps:
  - produce: {count: 5}
  - wait: 70s
  - produce: {count: 5}
  - wait: 5s
  - start: a
  - until: {succeeded: 5..10}
