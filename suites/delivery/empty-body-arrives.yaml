format: 1
name: empty-body-arrives
about: >-
  A message with no body at all lies between two others.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 1}
  - produce: {size: 0B}
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0..3}
