format: 1
name: each-queue-is-swept-16-at-a-time
about: >-
  Eighteen calls hang on each of two queues. The limit of 16 holds for each queue, not for both
  together.
proves: [expiry-bound]
needs: [expiry, consume_timeout, threads]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumer: {threads: 48, consume_timeout: 1m}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 36}
  - start: a
  - until: {succeeded: 0..36, within: consume_timeout * 3 + 40s}
