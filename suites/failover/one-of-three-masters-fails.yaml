format: 1
name: one-of-three-masters-fails
about: >-
  Three masters have a slave each. One dies and is replaced, and later returns as a slave. Two
  members share all the queues throughout.
proves: [delivery-at-least-once, delivery-stall, timer-heartbeat]
topics: {orders: {queues: 2}}
broker: {brokers: 3, slaves: 1}
steps:
  - start: a
  - start: b
  - produce: {count: 12}
  - until: {succeeded: 0..12}
  - kill_server: broker-b
  - promote: broker-b-slave
  - produce: {count: 12}
  - until: {succeeded: 12..24}
  - start_server: broker-b
  - produce: {count: 12}
  - until: {succeeded: 24..36}
