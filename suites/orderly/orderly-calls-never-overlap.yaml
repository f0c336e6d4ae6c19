format: 1
name: orderly-calls-never-overlap
about: >-
  Slow calls on three queues run side by side, but one at a time and in order within each.
proves: [orderly-sequence, orderly-lock]
topics: {orders: {queues: 3}}
consumer: {orderly: true}
listener:
  - {takes: 1s}
steps:
  - produce: {count: 30}
  - start: a
  - until: {succeeded: 0..30}
