format: 1
name: pull-interval-spaces-pulls
about: >-
  With a pull interval of 3 seconds, a backlog is fetched one reply at a time.
proves: [flow-pauses]
needs: [pull_interval]
topics: {orders: {queues: 1}}
consumer: {pull_interval: 3s}
steps:
  - produce: {count: 130}
  - start: a
  - until: {succeeded: 0..130}
