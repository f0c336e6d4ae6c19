format: 1
name: orderly-successor-waits-for-dead-owner
about: >-
  The owner is killed, and its lock outlives it by up to a minute. The successor is refused, and
  waits.
proves: [orderly-lock, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 2, attempt: 1, then: hang}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 2}
  - kill: a
  - launch: b
  - until: {succeeded: 0..6}
