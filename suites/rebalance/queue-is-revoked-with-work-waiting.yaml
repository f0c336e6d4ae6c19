format: 1
name: queue-is-revoked-with-work-waiting
about: >-
  A member loses a queue while its threads hang and more messages wait for them. Those never reach
  its listener.
proves: [rebalance-revoke]
needs: [threads]
topics: {orders: {queues: 2}}
consumer: {threads: 2}
listener:
  - {messages: 0..2, attempt: 1, then: hang}
steps:
  - start: a
  - until: {pulling: 2}
  - produce: {queue: 0, count: 2}
  - until: {delivered: 0..2}
  - produce: {count: 12}
  - until: {received: 14}
  - start: b
  - wait: 40s
  - release: {}
  - until: {succeeded: 0..14}
