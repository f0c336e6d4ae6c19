format: 1
name: last-offset-replays-history
about: >
  A new group asks to start from the last offset. The queue is young, so the broker tells it to
  start at 0, and it reads the whole history.
proves: [start-position]
needs: [start_from]
expect: {diagnoses: [history-replayed]}
topics: {orders: {queues: 1}}
consumer: {start_from: last}
steps:
  - produce: {count: 10}
  - start: a
