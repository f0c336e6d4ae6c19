format: 1
name: mixed-members-hash-tags-alike
about: >-
  The broker filters for the whole group by the hashes that its newest member sent. With a tag that
  is not ASCII, one client that hashes in its own way starves the others too.
proves: [subscription-tag-filter, delivery-at-least-once]
topics: {orders: {queues: 3}}
consumers:
  a: {subscribe: {orders: 已付款}}
  b: {subscribe: {orders: 已付款}}
  c: {subscribe: {orders: 已付款}}
steps:
  - start: a
  - wait: 5s
  - start: b
  - wait: 1m
  - produce: {count: 3, tag: 已付款}
  - wait: 30s
  - start: c
  - wait: 1m
  - produce: {count: 3, tag: 已付款}
  - until: {succeeded: 0..6}
