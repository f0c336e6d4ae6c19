format: 1
name: mixed-members-filter-by-same-tags
about: >-
  The members write one expression in different ways, and the broker keeps only the newest for all
  of them. Two of the tags have one hash, so each client must filter too.
proves: [subscription-tag-filter, subscription-register]
topics: {orders: {queues: 3}}
consumers:
  a: {subscribe: {orders: "Aa || paid"}}
  b: {subscribe: {orders: "paid||Aa"}}
  c: {subscribe: {orders: "Aa||paid"}}
steps:
  - start: a
  - start: b
  - start: c
  - wait: 1m
  - produce: {count: 3, tag: Aa}
  - produce: {count: 3, tag: BB}
  - produce: {count: 3, tag: draft}
  - produce: {count: 3, tag: paid}
  - until: {succeeded: [0..3, 9..12]}
