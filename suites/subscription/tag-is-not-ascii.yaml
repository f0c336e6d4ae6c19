format: 1
name: tag-is-not-ascii
about: >-
  The broker hashes a tag as Java does, by UTF-16 units. A client that hashes bytes gets nothing.
proves: [subscription-tag-filter]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: 已付款}}
steps:
  - produce: {count: 2, tag: 已付款}
  - produce: {count: 2, tag: 草稿}
  - start: a
  - until: {succeeded: 0..2}
