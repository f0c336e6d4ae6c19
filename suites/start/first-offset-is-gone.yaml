format: 1
name: first-offset-is-gone
about: >-
  A new group starts from the first offset of a queue whose oldest messages are deleted.
proves: [start-position, offset-moved]
needs: [start_from]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 10}
  - trim: {below: 4}
  - launch: a
  - until: {succeeded: 4..10}
