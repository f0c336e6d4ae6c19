format: 1
name: retention-passes-stored-offset
about: >-
  While the group is away, retention deletes past its offset. It goes on from the oldest message
  that is left.
proves: [offset-moved]
expect: {diagnoses: [retention]}
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 5}
  - start: a
  - until: {committed: 5}
  - stop: a
  - produce: {count: 15}
  - trim: {below: 12}
  - launch: a
  - until: {succeeded: 12..20}
