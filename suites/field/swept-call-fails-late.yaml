format: 1
name: swept-call-fails-late
about: >-
  A call fails after the sweep has sent its message back. A second send-back would make two
  copies.
proves: [expiry-late-result]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 1}
  - start: a
  - until: {requests: send_back, within: consume_timeout * 2 + 40s}
  - wait: 5s
  - release: {then: fail}
  - wait: 10s
