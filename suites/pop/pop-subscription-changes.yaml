format: 1
name: pop-subscription-changes
about: >-
  Pops carry the tags that were subscribed to, and the new ones after a change. `BB` has the hash of
  `Aa`, so the client must filter it out itself.
proves: [receive-subscription]
topics: {orders: {queues: 1}}
consumer: {style: pop}
consumers: {a: {subscribe: {orders: Aa}}}
steps:
  - produce: {count: 1, tag: BB}
  - produce: {count: 1, tag: paid}
  - produce: {count: 1, tag: Aa}
  - start: a
  - until: {succeeded: 2}
  - subscribe: {consumer: a, topic: orders, tags: paid}
  - wait: 50s
  - produce: {count: 1, tag: Aa}
  - produce: {count: 1, tag: paid}
  - until: {succeeded: 4}
