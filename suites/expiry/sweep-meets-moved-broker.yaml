format: 1
name: sweep-meets-moved-broker
about: >-
  A hung message was stored before its broker moved, so the address in it is dead. The sweep still
  gets it back to the broker.
proves: [expiry-sweep]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 2}
  - move_server: broker-a
  - start: a
  - until: {succeeded: 0, within: consume_timeout * 3 + 40s}
