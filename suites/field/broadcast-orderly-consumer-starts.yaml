format: 1
name: broadcast-orderly-consumer-starts
about: >-
  A broadcasting consumer with an orderly listener must pull, with no lock to wait for.
proves: [broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, orderly: true}
steps:
  - produce: {count: 5}
  - launch: a
  - until: {succeeded: 0..5}
