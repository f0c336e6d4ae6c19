format: 1
name: mixed-survivor-takes-over-after-kill
about: >-
  Each of two members in turn is killed in the middle of a call. The other takes its queues, and the
  message that was in hand.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
listener:
  - {messages: [0, 1], attempt: 1, then: hang}
steps:
  - start: a
  - start: b
  - wait: 30s
  - produce: {count: 8}
  - until: {delivered: 0..8}
  - wait: 15s
  - kill: a
  - wait: 30s
  - start: a
  - wait: 30s
  - kill: b
  - until: {succeeded: 0..8}
