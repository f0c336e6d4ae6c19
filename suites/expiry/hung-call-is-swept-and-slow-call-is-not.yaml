format: 1
name: hung-call-is-swept-and-slow-call-is-not
about: >-
  One call hangs, and is sent back after one to two timeouts. Calls on another queue run through
  each sweep, within their time, and stay.
proves: [expiry-sweep]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
  - {messages: 1.., takes: 30s}
steps:
  - produce: {queue: 0}
  - start: a
  - produce: {queue: 1, count: 6, every: 20s}
  - until: {succeeded: 0..7, within: consume_timeout * 2 + 1m}
