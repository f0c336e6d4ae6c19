format: 1
name: orderly-queue-is-revoked-during-call
about: >-
  A member joins while the owner is 50 seconds from the end of a call on each queue. No queue is
  unlocked under its call.
proves: [orderly-handover]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {messages: 0..2, attempt: 1, then: hang}
steps:
  - produce: {count: 4}
  - start: a
  - until: {delivered: 0..2}
  - launch: b
  - wait: 50s
  - release: {}
  - until: {succeeded: 0..4}
