format: 1
name: two-listeners-share-a-group
about: >
  One application has two listeners in one group, each with its own topic. They are two members
  that subscribe to different topics, so half of each topic's queues go unread.
expect: {diagnoses: [topics-differ]}
topics: {orders: {queues: 4}, refunds: {queues: 4}}
consumers:
  a: {process: app, instance: default, subscribe: {orders: "*"}}
  b: {process: app, instance: default, subscribe: {refunds: "*"}}
steps:
  - start: a
  - launch: b
  - wait: 25s
  - produce: {topic: orders, count: 4}
  - produce: {topic: refunds, count: 4}
