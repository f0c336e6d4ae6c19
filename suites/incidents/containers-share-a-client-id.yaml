format: 1
name: containers-share-a-client-id
about: >
  Two containers have the same address and process id, and so the same client id. Both take the
  first half of the queues, and nobody reads the second.
expect: {diagnoses: [duplicate-client-id]}
topics: {orders: {queues: 4}}
consumers:
  a: {instance: "1"}
  b: {instance: "1"}
steps:
  - start: a
  - start: b
  - wait: 40s
  - produce: {count: 8}
