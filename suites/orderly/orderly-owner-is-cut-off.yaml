format: 1
name: orderly-owner-is-cut-off
about: >-
  The owner is cut off with a backlog in its cache. It must stop calling before the broker gives
  its lock away.
proves: [orderly-lock, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {consumer: a, takes: 4s}
steps:
  - produce: {count: 50}
  - start: a
  - until: {delivered: 0..2}
  - partition: a
  - launch: b
  - wait: 90s
  - heal
  - until: {succeeded: 0..50}
