format: 1
name: expression-lists-several-tags
about: >-
  An expression with spaces takes two tags, and leaves other tags and untagged messages. A retry
  passes the filter too.
proves: [subscription-tag-filter]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumers:
  a: {subscribe: {orders: "paid || shipped"}}
listener:
  - {messages: 0, attempt: 1, then: fail}
steps:
  - produce: {count: 2, tag: paid}
  - produce: {count: 2, tag: draft}
  - produce: {count: 2}
  - produce: {count: 2, tag: shipped}
  - start: a
  - until: {succeeded: [0..2, 6..8]}
