format: 1
name: subscription-gains-a-tag
about: >-
  A consumer adds a second tag. Once every broker knows of it, messages with that tag arrive.
proves: [subscription-register, subscription-tag-filter]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: paid}}
steps:
  - produce: {count: 2, tag: paid}
  - start: a
  - until: {succeeded: 0..2}
  - subscribe: {consumer: a, topic: orders, tags: "paid || shipped"}
  - wait: 80s
  - produce: {count: 3, tag: shipped}
