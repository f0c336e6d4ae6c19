format: 1
name: pop-member-is-killed-with-leases
about: >-
  Two members pop the same queues. One is killed in its calls, and the other gets those messages
  when their leases end.
proves: [delivery-at-least-once, delivery-stall]
topics: {orders: {queues: 2}}
consumer: {style: pop, invisible_time: 20s}
listener:
  - {consumer: a, then: hang}
steps:
  - produce: {count: 4}
  - start: a
  - until: {delivered: 0..4}
  - start: b
  - kill: a
  - produce: {count: 4}
  - until: {succeeded: 0..8}
