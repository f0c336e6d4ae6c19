format: 1
name: stored-offset-beats-start-position
about: >-
  A group that starts from the last offset returns to a backlog. Its stored offset wins.
proves: [start-position]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {start_from: last}
steps:
  - start: a
  - until: {committed: 0}
  - produce: {count: 5}
  - until: {committed: 5}
  - stop: a
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 5..10}
