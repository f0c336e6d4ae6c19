format: 1
name: match-lies-behind-long-filtered-run
about: >-
  The broker gives up after 800 messages that do not match, and tells the client to ask again from
  there.
proves: [subscription-tag-filter, delivery-pull-chain]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: paid}}
steps:
  - produce: {count: 850, tag: draft}
  - produce: {count: 2, tag: paid}
  - start: a
  - until: {succeeded: 850..852}
