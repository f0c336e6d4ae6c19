format: 1
name: broadcast-retention-passes-offset
about: >-
  Retention deletes past the offset in a stopped member's file. It goes on from the oldest message
  that is left.
proves: [offset-moved]
expect: {diagnoses: [retention]}
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
steps:
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 0..5}
  - stop: a
  - produce: {count: 15}
  - trim: {below: 12}
  - launch: a
  - until: {succeeded: 12..20}
