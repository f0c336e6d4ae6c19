format: 1
name: pulls-continue-during-slow-call
about: >-
  New messages arrive while the first is still in the listener. They are pulled, and the first is
  not delivered again.
proves: [delivery-duplicates, delivery-pull-chain]
topics: {orders: {queues: 1}}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 1}
  - start: a
  - until: {delivered: 0}
  - produce: {count: 5, every: 2s}
  - until: {succeeded: 1..6}
  - release: {}
