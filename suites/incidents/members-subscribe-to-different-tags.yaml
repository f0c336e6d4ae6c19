format: 1
name: members-subscribe-to-different-tags
about: >
  Two services share a group, and each subscribes to its own tag. They overwrite each other's
  subscription, and most messages are committed unseen.
expect: {diagnoses: [tags-differ]}
topics: {orders: {queues: 4}}
consumers:
  billing: {subscribe: {orders: paid}}
  shipping: {subscribe: {orders: shipped}}
steps:
  - start: billing
  - start: shipping
  - wait: 40s
  - produce: {count: 8, tag: paid}
  - produce: {count: 8, tag: shipped}
  - wait: 30s
