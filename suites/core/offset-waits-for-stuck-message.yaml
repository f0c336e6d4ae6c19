format: 1
name: offset-waits-for-stuck-message
about: >-
  Message 3 stays in the listener while the later ones finish. The commit must wait at it, and
  catch up once it ends.
proves: [offset-no-pass, offset-progress, delivery-at-least-once]
topics: {orders: {queues: 1}}
listener:
  - {messages: 3, attempt: 1, then: hang}
steps:
  - produce: {count: 10}
  - start: a
  - until: {succeeded: [0..3, 4..10]}
  - produce: {count: 100}
  - wait: 30s
  - release: {}
  - until: {committed: 110}
