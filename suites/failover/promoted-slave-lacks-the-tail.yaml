format: 1
name: promoted-slave-lacks-the-tail
about: >-
  A slave is down while its master takes more messages, and is then the only one left. The cluster
  has lost those, and the consumer owes all the others.
proves: [delivery-at-least-once]
expect: {diagnoses: [tail-lost]}
topics: {orders: {queues: 1}}
broker: {slaves: 1}
steps:
  - start: a
  - produce: {count: 10}
  - until: {committed: 10}
  - stop: a
  - kill_server: broker-a-slave
  - produce: {count: 5}
  - kill_server: broker-a
  - start_server: broker-a-slave
  - promote: broker-a-slave
  - produce: {count: 10}
  - start: a
  - until: {succeeded: 15..25}
