format: 1
name: members-read-every-queue
about: >-
  Three members each read all four queues, on two brokers, whoever else comes and goes.
proves: [broadcast-all-queues]
topics: {orders: {queues: 2}}
broker: {brokers: 2}
consumer: {mode: broadcasting}
steps:
  - start: a
  - start: b
  - produce: {count: 8}
  - start: c
  - until: {succeeded: 0..8, consumer: c}
  - kill: c
  - produce: {count: 8}
  - until: {succeeded: 0..16, consumer: a}
  - until: {succeeded: 0..16, consumer: b}
