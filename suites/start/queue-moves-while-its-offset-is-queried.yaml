format: 1
name: queue-moves-while-its-offset-is-queried
about: >-
  Offset queries are slow, and a second member joins before the first has its answers.
proves: [delivery-at-least-once, rebalance-allocation]
topics: {orders: {queues: 4}}
steps:
  - produce: {count: 12}
  - fault: {request: query_offset, consumer: a, times: 4, do: {delay_reply: 2s}}
  - launch: a
  - until: {fired: 1}
  - launch: b
  - wait: 1m
