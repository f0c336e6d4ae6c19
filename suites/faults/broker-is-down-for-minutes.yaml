format: 1
name: broker-is-down-for-minutes
about: >-
  One of two brokers is down for long enough to leave every route. Its queues are read again when
  it returns.
proves: [delivery-at-least-once, timer-route]
topics: {orders: {queues: 2}}
broker: {brokers: 2}
steps:
  - produce: {count: 8}
  - start: a
  - until: {succeeded: 0..8}
  - stop_server: broker-b
  - produce: {broker: broker-a, count: 4}
  - wait: 2m30s
  - start_server: broker-b
  - produce: {count: 8}
  - until: {succeeded: 0..20}
