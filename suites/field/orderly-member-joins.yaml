format: 1
name: orderly-member-joins
about: >-
  A second orderly member joins under steady traffic. The first unlocks the queues that it gives
  up, or they idle for a minute.
proves: [orderly-handover]
topics: {orders: {queues: 4}}
consumer: {orderly: true}
steps:
  - start: a
  - produce: {count: 80, every: 1s}
  - until: {succeeded: 0..8}
  - launch: b
  - until: {succeeded: 0..80, within: 3m}
