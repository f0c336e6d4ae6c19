format: 1
name: tags-with-equal-hashes
about: >-
  The tags Aa and BB have one hash, so the broker lets both through. The client must tell them
  apart.
proves: [subscription-tag-filter]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: Aa}}
steps:
  - produce: {count: 2, tag: Aa}
  - produce: {count: 2, tag: BB}
  - produce: {count: 2, tag: Aa}
  - produce: {count: 2, tag: BB}
  - start: a
  - until: {committed: 8}
