format: 1
name: pulls-resume-after-sweep
about: >-
  Hung calls fill the cache. The sweep empties it, and pulls go on.
proves: [flow-count, delivery-at-least-once]
needs: [expiry, consume_timeout, queue_max_messages]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m, queue_max_messages: 4}
listener:
  - {messages: 0..8, attempt: 1, then: hang}
steps:
  - produce: {count: 8}
  - start: a
  - until: {succeeded: 0..8, within: consume_timeout * 2 + 40s}
  - produce: {count: 2}
  - until: {succeeded: 8..10}
