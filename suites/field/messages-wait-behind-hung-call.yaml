format: 1
name: messages-wait-behind-hung-call
about: >-
  The only thread hangs on the first of twenty messages. The sweep sends back that one, and none
  that still waits.
proves: [expiry-head-not-started]
needs: [expiry, consume_timeout, threads]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {threads: 1, consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 20}
  - start: a
  - until: {requests: send_back, within: consume_timeout * 2 + 40s}
  - wait: 10s
  - release: {}
