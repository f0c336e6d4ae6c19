format: 1
name: stop-commits-and-unregisters
about: >-
  A consumer stops just after its last calls. It commits each queue and then leaves the group.
proves: [offset-shutdown]
topics: {orders: {queues: 3}}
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
