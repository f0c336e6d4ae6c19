format: 1
name: old-commit-arrives-late
about: >-
  A commit is overtaken by newer ones, and sets the broker back. The next commit mends that.
proves: [offset-progress, offset-monotonic]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 5}
  - start: a
  - until: {committed: 5}
  - fault: {request: commit, topic: orders, do: {delay: 12s}}
  - until: {fired: 1}
  - produce: {count: 5}
  - wait: 20s
