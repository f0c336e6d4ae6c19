format: 1
name: queue-waits-behind-hung-threads
about: >-
  Both threads hang, and six messages wait behind them. Only the two that started are swept.
proves: [expiry-head-not-started]
needs: [expiry, consume_timeout, threads]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {threads: 2, consume_timeout: 1m}
listener:
  - {messages: 0..2, attempt: 1, then: hang}
steps:
  - produce: {count: 8}
  - start: a
  - until: {requests: send_back, count: 2, within: consume_timeout * 2 + 40s}
  - wait: 10s
  - release: {}
