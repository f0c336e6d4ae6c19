format: 1
name: listener-throws-on-backlog
about: >-
  Three messages are stored before the start, and the listener throws on the second. It must come
  again.
proves: [retry-null-or-throw]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: throw}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
