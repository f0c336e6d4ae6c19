format: 1
name: orderly-broker-forgets-locks
about: >-
  The broker restarts and forgets its locks, while two members consume in order.
proves: [orderly-sequence, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {takes: 1s}
steps:
  - start: a
  - launch: b
  - produce: {count: 30}
  - until: {succeeded: 0..4}
  - kill_server: broker-a
  - wait: 5s
  - start_server: broker-a
  - produce: {count: 10}
  - until: {succeeded: 0..40}
