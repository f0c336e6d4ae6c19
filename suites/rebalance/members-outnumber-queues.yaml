format: 1
name: members-outnumber-queues
about: >-
  Three members share two queues. The idle one steps in when another leaves.
proves: [rebalance-allocation]
topics: {orders: {queues: 2}}
steps:
  - start: a
  - start: b
  - launch: c
  - wait: 1m
  - produce: {count: 4}
  - until: {succeeded: 0..4}
  - stop: a
  - produce: {count: 4}
  - until: {succeeded: 4..8}
