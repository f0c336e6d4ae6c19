format: 1
name: mixed-upgrade-adds-a-tag
about: >-
  b replaces a with a wider expression, and c replaces b with a wider one still. The broker takes
  each only if its version is higher, so the clients must count versions alike.
proves: [subscription-register, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumers:
  a: {subscribe: {orders: paid}}
  b: {subscribe: {orders: paid || shipped}}
  c: {subscribe: {orders: paid || shipped || returned}}
steps:
  - start: a
  - wait: 10s
  - start: b
  - stop: a
  - wait: 1m
  - produce: {count: 2, tag: shipped}
  - until: {succeeded: 0..2}
  - start: c
  - stop: b
  - wait: 1m
  - produce: {count: 2, tag: returned}
  - until: {succeeded: 2..4}
