format: 1
name: failures-go-back-to-their-own-broker
about: >-
  Messages fail on two brokers, where the same commit-log offset means different messages.
proves: [retry-send-back, delivery-at-least-once]
topics: {orders: {queues: 2}}
broker: {brokers: 2, delay_levels: 1s}
listener:
  - {messages: 4..8, attempt: 1, then: fail}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 0..12}
