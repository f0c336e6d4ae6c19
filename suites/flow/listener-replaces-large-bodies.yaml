format: 1
name: listener-replaces-large-bodies
about: >-
  The listener replaces each body with a short one. The cache must shrink by what it grew by, or
  pulls stop for good.
proves: [delivery-at-least-once]
needs: [queue_max_size]
topics: {orders: {queues: 1}}
consumer: {queue_max_size: 1MiB}
listener:
  - {mutate: body}
steps:
  - produce: {count: 32, size: 128KiB}
  - start: a
  - until: {succeeded: 0..32}
