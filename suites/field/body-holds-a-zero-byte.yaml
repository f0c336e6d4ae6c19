format: 1
name: body-holds-a-zero-byte
about: >-
  A body holds a zero byte, as most binary formats do. The listener gets all of it.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
steps:
  - produce: {body: "before\0after"}
  - start: a
  - until: {succeeded: 0}
