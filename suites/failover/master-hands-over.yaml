format: 1
name: master-hands-over
about: >-
  An operator swaps master and slave under traffic. Until its next route, the consumer sends its
  failures and commits to a broker that has become a slave.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
broker: {slaves: 1, delay_levels: 1s}
listener:
  - {messages: 10..20, attempt: 1, then: fail}
steps:
  - start: a
  - produce: {count: 10}
  - until: {succeeded: 0..10}
  - promote: broker-a-slave
  - produce: {count: 20, every: 500ms}
  - until: {succeeded: 0..30}
