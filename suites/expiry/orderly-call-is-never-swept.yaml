format: 1
name: orderly-call-is-never-swept
about: >-
  An orderly call outruns the consume timeout twice over. Its message keeps its place.
proves: [expiry-sweep]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
consumer: {orderly: true, consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 0}
  - wait: consume_timeout * 2 + 15s
  - release: {}
