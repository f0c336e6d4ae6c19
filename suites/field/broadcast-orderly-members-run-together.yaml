format: 1
name: broadcast-orderly-members-run-together
about: >-
  Two broadcasting members with orderly listeners read the same queue. A lock would shut one of
  them out.
proves: [broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, orderly: true}
steps:
  - launch: a
  - wait: 2s
  - launch: b
  - produce: {count: 5}
  - until: {succeeded: 0..5, consumer: a}
  - until: {succeeded: 0..5, consumer: b}
