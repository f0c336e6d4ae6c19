format: 1
name: empty-body-arrives
about: >-
  A message whose body inflates to nothing lies between two others. A broker refuses a plain empty one.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 1}
  - produce: {size: 0B, compress: zlib}
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0..3}
