format: 1
name: group-mixes-modes
about: >
  A broadcasting consumer joins a clustering group. The clustering member leaves it half of the
  queues, and the group never commits those.
expect: {diagnoses: [mixed-modes]}
topics: {orders: {queues: 4}}
consumers:
  a: {}
  b: {settings: {mode: broadcasting}}
steps:
  - start: a
  - start: b
  - wait: 40s
  - produce: {count: 8}
