format: 1
name: suspended-queue-is-not-reopened
about: >-
  A consumer is suspended for three minutes with a call running. It keeps its queue.
proves: [rebalance-pull-idle]
topics: {orders: {queues: 1}}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 0..3}
  - suspend: a
  - wait: 3m
  - resume: a
