format: 1
name: master-returns-with-old-offsets
about: >-
  While the master is down, the group reads on from the slave and commits there. The master
  returns with the offsets that it had, and a member that starts repeats the rest. After apache/rocketmq 1094.
proves: [delivery-at-least-once, start-position]
expect: {diagnoses: [mass-repeat]}
topics: {orders: {queues: 1}}
broker: {slaves: 1}
steps:
  - start: a
  - produce: {count: 5}
  - until: {committed: 5}
  - suspend: a
  - wait: 70s
  - produce: {count: 20}
  - wait: 5s
  - stop_server: broker-a
  - wait: 40s
  - resume: a
  - until: {committed: 25}
  - stop: a
  - start_server: broker-a
  - start: a
  - until: {committed: 25}
