format: 1
name: sweep-sends-back-at-most-16
about: >-
  Forty calls hang. The sweep sends their messages back as 16, 16 and 8, a minute apart.
proves: [expiry-sweep, expiry-bound, offset-no-pass]
needs: [expiry, consume_timeout, threads]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {threads: 64, consume_timeout: 1m}
listener:
  - {messages: 0..40, attempt: 1, then: hang}
steps:
  - produce: {count: 40}
  - start: a
  - until: {succeeded: 0..40, within: consume_timeout * 4 + 40s}
