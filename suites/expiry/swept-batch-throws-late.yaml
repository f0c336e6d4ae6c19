format: 1
name: swept-batch-throws-late
about: >-
  A batch hangs, is swept, and then throws. None of its messages is sent back a second time.
proves: [expiry-late-result]
needs: [expiry, consume_timeout, batch_size]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m, batch_size: 3}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3, within: consume_timeout * 2 + 40s}
  - wait: 10s
  - release: {then: throw}
  - wait: 10s
