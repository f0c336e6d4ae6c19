format: 1
name: backlog-outgrows-threads
about: >-
  A backlog of 300 messages waits for a slow listener. None may be shed.
proves: [delivery-at-least-once, delivery-pull-chain]
topics: {orders: {queues: 1}}
listener:
  - {takes: 2s}
steps:
  - produce: {count: 300}
  - start: a
  - until: {succeeded: 0..300, within: 3m}
