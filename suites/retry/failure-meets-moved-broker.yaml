format: 1
name: failure-meets-moved-broker
about: >-
  A message that fails was stored before its broker moved, so the address in it is dead. It is
  retried all the same.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, attempt: 1, then: fail}
steps:
  - produce: {count: 2}
  - move_server: broker-a
  - start: a
  - until: {succeeded: 0..2}
