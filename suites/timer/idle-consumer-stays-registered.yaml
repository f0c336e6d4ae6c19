format: 1
name: idle-consumer-stays-registered
about: >-
  A consumer has nothing to do for longer than a broker waits for a heartbeat. It is still a
  member afterwards.
proves: [timer-heartbeat, timer-route]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - wait: 2m30s
  - produce: {count: 2}
  - until: {succeeded: 0..2}
