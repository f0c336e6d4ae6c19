format: 1
name: topic-gains-queues
about: >-
  A topic grows from two queues to four. The consumer finds the new ones at its next route
  refresh.
proves: [timer-route]
topics: {orders: {queues: 2}}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
  - resize: {queues: 4}
  - produce: {count: 8}
  - until: {succeeded: 2..10}
