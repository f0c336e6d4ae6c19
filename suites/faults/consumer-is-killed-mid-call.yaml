format: 1
name: consumer-is-killed-mid-call
about: >-
  A consumer is killed while one call runs and later ones have finished. Its successor delivers
  that message.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 1}}
listener:
  - {messages: 4, attempt: 1, then: hang}
steps:
  - produce: {count: 10}
  - start: a
  - until: {delivered: 0..10}
  - wait: 20s
  - kill: a
  - start: a
  - until: {succeeded: 0..10}
