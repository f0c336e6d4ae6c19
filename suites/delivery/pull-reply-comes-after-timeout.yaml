format: 1
name: pull-reply-comes-after-timeout
about: >-
  A pull is slow, and then a reply comes only after the client has given up on it and asked again.
proves: [delivery-pull-chain, delivery-duplicates]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 25, every: 2s}
  - fault: {request: pull, topic: orders, do: {delay: 5s}}
  - until: {fired: 1}
  - fault: {request: pull, topic: orders, do: {delay_reply: 40s}}
  - until: {fired: 1}
  - until: {succeeded: 0..25}
