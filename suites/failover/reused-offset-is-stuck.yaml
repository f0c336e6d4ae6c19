format: 1
name: reused-offset-is-stuck
about: >-
  After a lost tail, a message hangs at an offset that the group had committed before. No commit
  may pass it, so the next owner gets it.
proves: [offset-no-pass, delivery-at-least-once]
topics: {orders: {queues: 1}}
listener:
  - {messages: 22, attempt: 1, then: hang}
steps:
  - start: a
  - produce: {count: 20}
  - until: {committed: 20}
  - lose_tail: {records: 10}
  - start_server: broker-a
  - wait: 3m
  - produce: {count: 6}
  - until: {delivered: 20..26}
  - wait: 30s
  - kill: a
  - start: b
  - until: {succeeded: 20..26}
