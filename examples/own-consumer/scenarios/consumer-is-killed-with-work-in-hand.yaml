format: 1
name: consumer-is-killed-with-work-in-hand
about: The process dies while one listener call runs. Its successor must get that message.
proves: [offset-no-pass, delivery-at-least-once]
topics: {orders: {queues: 2}}
listener:
  - {messages: 2, attempt: 1, then: hang}
steps:
  - produce: {count: 8}
  - start: a
  - wait: 10s
  - kill: a
  - start: a
  - until: {succeeded: 0..8}
