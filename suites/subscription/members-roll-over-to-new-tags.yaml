format: 1
name: members-roll-over-to-new-tags
about: >-
  A member with more tags replaces the old one, and the group is never empty. The broker must take
  the new expression.
proves: [subscription-register]
topics: {orders: {queues: 2}}
consumers:
  a: {subscribe: {orders: paid}}
  b: {subscribe: {orders: paid || shipped}}
steps:
  - produce: {count: 2, tag: paid}
  - start: a
  - until: {succeeded: 0..2}
  - wait: 10s
  - start: b
  - wait: heartbeat_interval + 5s
  - stop: a
  - produce: {count: 2, tag: paid}
  - until: {succeeded: 2..4}
