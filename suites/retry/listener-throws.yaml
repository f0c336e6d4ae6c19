format: 1
name: listener-throws
about: >-
  A listener throws. That is a failure, and the message comes again.
proves: [retry-null-or-throw]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: throw}
steps:
  - start: a
  - produce: {count: 3}
  - until: {succeeded: 0..3}
