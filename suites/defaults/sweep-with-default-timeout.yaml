format: 1
name: sweep-with-default-timeout
about: >-
  With the default timeout of 15 minutes, forty hung messages leave as 16, 16 and 8, after 30, 45
  and 60 minutes.
proves: [expiry-sweep, expiry-bound]
needs: [expiry, threads]
topics: {orders: {queues: 1}}
consumer: {threads: 64}
listener:
  - {messages: 0..40, attempt: 1, then: hang}
steps:
  - produce: {count: 40}
  - start: a
  - until: {succeeded: 0..40, within: consume_timeout * 4 + 2m}
