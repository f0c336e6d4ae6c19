format: 1
name: broker-returns-at-new-address
about: >-
  The broker comes back at another address, and the consumer follows it.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 3}
  - start: a
  - until: {committed: 3}
  - move_server: broker-a
  - produce: {count: 3}
  - until: {succeeded: 3..6}
