format: 1
name: grpc-member-is-killed-with-leases
about: >-
  A member dies in mid-call. Once the proxy has missed its heartbeats, the other gets its messages.
proves: [delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {protocol: grpc}
listener:
  - {consumer: a, then: hang}
steps:
  - produce: {count: 4}
  - start: a
  - until: {delivered: 0}
  - kill: a
  - start: b
