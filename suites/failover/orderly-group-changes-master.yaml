format: 1
name: orderly-group-changes-master
about: >-
  A new master knows no locks. Two orderly members must take theirs again, and keep each queue
  in order.
proves: [delivery-at-least-once, orderly-one-worker]
topics: {orders: {queues: 2}}
broker: {slaves: 1}
consumer: {orderly: true}
steps:
  - start: a
  - start: b
  - produce: {count: 10}
  - until: {succeeded: 0..10}
  - kill_server: broker-a
  - promote: broker-a-slave
  - produce: {count: 10}
  - until: {succeeded: 10..20, within: 4m}
