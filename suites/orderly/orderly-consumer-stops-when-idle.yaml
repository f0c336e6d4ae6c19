format: 1
name: orderly-consumer-stops-when-idle
about: >-
  An idle consumer stops. It unlocks its queues, so that the next one need not wait for the lease.
proves: [orderly-handover]
topics: {orders: {queues: 3}}
consumer: {orderly: true}
steps:
  - produce: {count: 6}
  - start: a
  - until: {succeeded: 0..6}
  - wait: 5s
  - stop: a
  - launch: b
  - produce: {count: 3}
  - until: {succeeded: 6..9}
