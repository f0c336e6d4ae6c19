format: 1
name: late-success-follows-sweep
about: >-
  A call succeeds after its message was swept. The copy arrives all the same, and the commit
  catches up.
proves: [expiry-sweep, offset-progress]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
broker: {delay_levels: 5s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - until: {requests: send_back, within: consume_timeout * 2 + 40s}
  - wait: 2s
  - release: {}
  - until: {delivered: 0, count: 2}
