format: 1
name: inconsistent-subscriptions
about: >
  In one group the members subscribe to different topics, and queues stall. In another they
  subscribe to different tags, and messages are lost with no error. The same subscriptions in
  separate groups get everything.
expect: {diagnoses: [topics-differ, tags-differ]}
topics: {orders: {queues: 2}, refunds: {queues: 2}, events: {queues: 2}}
consumers:
  a: {group: mixed-topics, subscribe: {orders: "*"}}
  b: {group: mixed-topics, subscribe: {refunds: "*"}}
  c: {group: mixed-tags, subscribe: {events: paid}}
  d: {group: mixed-tags, subscribe: {events: shipped}}
  e: {group: billing, subscribe: {orders: "*", events: paid}}
  f: {group: shipping, subscribe: {refunds: "*", events: shipped}}
steps:
  - start: a
  - launch: b
  - start: c
  - start: d
  - start: e
  - start: f
  - wait: 45s
  - produce: {topic: orders, count: 4}
  - produce: {topic: refunds, count: 4}
  - produce: {topic: events, count: 4, tag: paid}
  - produce: {topic: events, count: 4, tag: shipped}
  - wait: 30s
