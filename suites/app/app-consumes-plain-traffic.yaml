format: 1
name: app-consumes-plain-traffic
about: Nothing goes wrong. A message that is lost here had a failure that was swallowed.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 40, every: 20ms}
