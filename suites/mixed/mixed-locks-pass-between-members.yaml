format: 1
name: mixed-locks-pass-between-members
about: >-
  Orderly queues pass from a to b, to c, and back, under steady traffic. No queue has two workers,
  and none waits for a lock that its owner could have given up.
proves: [orderly-lock, orderly-handover, orderly-one-worker, orderly-sequence]
topics: {orders: {queues: 6}}
consumer: {orderly: true}
listener:
  - {takes: 500ms}
steps:
  - start: a
  - produce: {count: 150, every: 2s}
  - wait: 20s
  - launch: b
  - wait: 90s
  - launch: c
  - wait: 90s
  - stop: b
  - until: {succeeded: 0..150, within: 5m}
