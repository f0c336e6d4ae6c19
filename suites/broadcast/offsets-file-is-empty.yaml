format: 1
name: offsets-file-is-empty
about: >-
  A full disk leaves the offsets file empty. The consumer resumes from the backup beside it.
proves: [broadcast-file]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
steps:
  - start: a
  - produce: {count: 10}
  - until: {succeeded: 0..10}
  - wait: 30s
  - stop: a
  - damage_offsets: {consumer: a, how: empty}
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 10..15}
