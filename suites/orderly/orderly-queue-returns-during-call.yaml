format: 1
name: orderly-queue-returns-during-call
about: >-
  A queue leaves and comes back while its call still runs. No second call starts beside it.
proves: [orderly-sequence]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {messages: 0..2, attempt: 1, then: hang}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 0..2}
  - launch: b
  - wait: 10s
  - stop: b
  - wait: 40s
  - release: {}
  - until: {succeeded: 0..6}
