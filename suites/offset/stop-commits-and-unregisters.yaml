format: 1
name: stop-commits-and-unregisters
about: >-
  A consumer stops just after its last calls. It commits each queue and then leaves the group.
proves: [offset-shutdown]
# Java's one-way commits race with its first unregister request. That goes to the idle broker here,
# so that the verdict repeats; scenarios with one broker show the race as a warning.
topics: {orders: {queues: 3, brokers: [broker-a]}}
broker: {brokers: 2}
listener:
  - {takes: 1s}
steps:
  - start: a
  - until: {pulling: 3}
  - produce: {count: 9}
  - until: {succeeded: 0..9}
  - wait: 1s
  - restart: a
  - produce: {count: 3}
  - until: {succeeded: 9..12}
  - wait: 1s
  - stop: a
