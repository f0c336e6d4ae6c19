format: 1
name: new-group-starts-at-end
about: >-
  A new group starts from the last offset of an old queue, and gets only what comes later.
proves: [start-position]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {start_from: last}
steps:
  - produce: {count: 10}
  - trim: {below: 2}
  - start: a
  - until: {committed: 10}
  - produce: {count: 3}
  - until: {succeeded: 10..13}
