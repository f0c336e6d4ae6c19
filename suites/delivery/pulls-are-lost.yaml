format: 1
name: pulls-are-lost
about: >-
  A pull is lost, then a reply with messages in it, and then the connection is cut.
proves: [delivery-pull-chain, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 40, every: 2s}
  - fault: {request: pull, topic: orders, do: drop_request}
  - until: {fired: 1}
  - fault: {request: pull, topic: orders, do: drop_reply}
  - until: {fired: 1}
  - fault: {request: pull, topic: orders, do: cut}
  - until: {fired: 1}
  - until: {succeeded: 0..40}
