format: 1
name: operator-rewinds-group-on-4x
about: >-
  A 4.x broker passes an operator's reset to the members, which must apply it themselves.
proves: [offset-moved]
topics: {orders: {queues: 1}}
broker: {generation: 4.x}
steps:
  - produce: {count: 10}
  - start: a
  - until: {committed: 10}
  - wait: 10s
  - reset_offset: {to: first}
  - until: {succeeded: 0..10, count: 2, within: 1m}
