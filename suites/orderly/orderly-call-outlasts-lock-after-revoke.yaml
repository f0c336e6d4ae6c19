format: 1
name: orderly-call-outlasts-lock-after-revoke
about: >-
  A revoked queue's call runs on for 100 seconds. Its lock is renewed until the call ends.
proves: [orderly-handover]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {messages: 0..2, attempt: 1, then: hang}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 0..2}
  - launch: b
  - wait: 100s
  - release: {}
  - until: {succeeded: 0..6}
