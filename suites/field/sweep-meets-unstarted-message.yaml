format: 1
name: sweep-meets-unstarted-message
about: >-
  The only thread hangs, so another queue's message has no start time when the first sweep sees
  it. Later sweeps must still run.
proves: [expiry-head-not-started]
needs: [expiry, consume_timeout, threads]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumer: {threads: 1, consume_timeout: 1m}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 2}
  - start: a
  - until: {requests: send_back, within: consume_timeout * 3 + 40s}
  - wait: 5s
