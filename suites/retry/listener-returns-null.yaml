format: 1
name: listener-returns-null
about: >-
  A listener returns nothing. That is a failure, and the message comes again.
proves: [retry-null-or-throw]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: return_null}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
