format: 1
name: offsets-file-is-missing
about: >-
  The offsets file is deleted and its backup is not. The consumer resumes from the backup.
proves: [broadcast-file]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
steps:
  - start: a
  - produce: {count: 10}
  - until: {succeeded: 0..10}
  - wait: 30s
  - stop: a
  - damage_offsets: {consumer: a, how: missing}
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 10..15}
