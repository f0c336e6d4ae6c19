format: 1
name: mixed-members-respect-dead-owners-lock
about: >-
  The owner of an orderly queue is killed during a call, and so is its successor. Each time the next
  member waits for the lock, and begins with that message.
proves: [orderly-lock, orderly-sequence, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: [2, 5], attempt: 1, then: hang}
steps:
  - produce: {count: 8}
  - start: a
  - until: {delivered: 2}
  - kill: a
  - launch: b
  - until: {delivered: 5, within: 3m}
  - kill: b
  - launch: c
  - until: {succeeded: 0..8, within: 3m}
