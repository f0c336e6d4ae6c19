format: 1
name: topic-is-shrunk-safely
about: >-
  Two of four queues are closed for reading, and later opened again. What they took meanwhile is
  then delivered.
proves: [delivery-at-least-once, timer-route]
topics: {orders: {queues: 4}}
steps:
  - produce: {count: 8}
  - start: a
  - until: {succeeded: 0..8}
  - resize: {queues: 4, read_queues: 2}
  - wait: 1m
  - produce: {count: 8}
  - resize: {queues: 4}
  - until: {succeeded: 8..16}
