format: 1
name: deposed-master-returns-with-old-offsets
about: >-
  The old master returns as a slave, and is made master again before it has copied the group's
  offsets. A member that starts then repeats all that came in between. After apache/rocketmq 7790.
proves: [delivery-at-least-once, start-position]
expect: {diagnoses: [offset-rolled-back]}
topics: {orders: {queues: 1}}
broker: {slaves: 1}
steps:
  - start: a
  - produce: {count: 5}
  - until: {committed: 5}
  - stop_server: broker-a
  - promote: broker-a-slave
  - produce: {count: 20}
  - until: {committed: 25}
  - stop: a
  - link: {between: [broker-a, broker-a-slave], do: hold}
  - start_server: broker-a
  - wait: 5s
  - heal
  - promote: broker-a
  - start: a
  - until: {committed: 25}
