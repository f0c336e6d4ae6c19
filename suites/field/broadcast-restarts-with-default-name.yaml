format: 1
name: broadcast-restarts-with-default-name
about: >-
  A broadcasting consumer with no instance name restarts as a new process. It must find its
  offsets, or it skips what came meanwhile.
proves: [broadcast-resume]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, start_from: last}
consumers:
  a: {instance: default}
steps:
  - start: a
  - produce: {count: 5}
  - until: {succeeded: 0..5}
  - wait: 20s
  - stop: a
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 5..10, within: 1m}
