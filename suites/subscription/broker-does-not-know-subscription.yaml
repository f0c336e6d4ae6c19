format: 1
name: broker-does-not-know-subscription
about: >-
  Pulls are told that the subscription is unknown, and then that it is stale. The client asks
  again from the same offset.
proves: [subscription-register]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 20, every: 1s}
  - fault: {request: pull, topic: orders, times: 3, do: {answer: 24}}
  - until: {fired: 3}
  - fault: {request: pull, topic: orders, times: 3, do: {answer: 25}}
  - until: {succeeded: 0..20}
