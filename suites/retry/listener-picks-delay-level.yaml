format: 1
name: listener-picks-delay-level
about: >-
  The listener asks for the shortest delay, for a longer one, and for the dead-letter queue. Each
  wish reaches the broker.
proves: [retry-delay]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s 2s 3s 4s 8s}
listener:
  - {messages: 0, attempt: 1, delay_level: 1, then: fail}
  - {messages: 1, attempt: 1, delay_level: 5, then: fail}
  - {messages: 2, attempt: 1, delay_level: -1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..2}
