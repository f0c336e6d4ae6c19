format: 1
name: call-fails-after-its-queue-is-revoked
about: >-
  Calls hang on both queues, one queue moves, and then they fail. The old owner sends back nothing
  from the queue that it lost.
proves: [rebalance-revoke]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
listener:
  - {messages: 4..6, attempt: 1, then: hang}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 0..6}
  - start: b
  - wait: 40s
  - release: {then: fail}
  - until: {succeeded: 0..6}
