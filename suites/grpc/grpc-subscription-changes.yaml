format: 1
name: grpc-subscription-changes
about: >-
  Receives carry the tags that were subscribed to, and the new ones after a change.
proves: [receive-subscription]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
consumers: {a: {subscribe: {orders: "paid || shipped"}}}
steps:
  - produce: {count: 1, tag: new}
  - produce: {count: 1, tag: shipped}
  - start: a
  - until: {succeeded: 1}
  - subscribe: {consumer: a, topic: orders, tags: new}
  - wait: 60s
  - produce: {count: 1, tag: paid}
  - produce: {count: 1, tag: new}
  - until: {succeeded: 3}
