format: 1
name: pulls-carry-the-expression
about: >-
  Each pull carries the tag expression, so the broker filters by that and not by the heartbeat's.
proves: [subscription-tag-filter]
needs: [post_subscription]
topics: {orders: {queues: 1}}
consumer: {post_subscription: true}
consumers:
  a: {subscribe: {orders: paid}}
steps:
  - produce: {count: 3, tag: draft}
  - produce: {count: 3, tag: paid}
  - start: a
  - until: {succeeded: 3..6}
