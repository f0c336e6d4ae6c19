format: 1
name: retry-topic-does-not-exist-yet
about: >-
  A new group's retry topic appears only with its first heartbeat. The first retry may be late,
  but it comes.
proves: [delivery-retry-identity, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, create_retry_topics: false}
listener:
  - {attempt: 1, then: fail}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
