format: 1
name: member-list-fails
about: >-
  The request for the group's members is refused, lost and slow in turn, while a member joins.
proves: [delivery-at-least-once, rebalance-allocation]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 40, every: 1s}
  - fault: {request: members, consumer: a, times: 2, do: {answer: 1}}
  - until: {fired: 2}
  - fault: {request: members, consumer: a, do: drop_reply}
  - launch: b
  - until: {fired: 1}
  - fault: {request: members, consumer: a, do: {delay_reply: 2s}}
  - until: {fired: 1}
  - wait: 1m
