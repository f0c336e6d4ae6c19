format: 1
name: orderly-owner-freezes
about: >-
  The owner freezes for longer than its lease, with a backlog in its cache. On waking it locks
  again before it calls.
proves: [orderly-lock]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {takes: 2s}
steps:
  - produce: {count: 10}
  - start: a
  - until: {succeeded: 1}
  - pause: a
  - wait: 70s
  - unpause: a
  - until: {succeeded: 0..10}
