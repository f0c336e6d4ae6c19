format: 1
name: stop-leaves-running-call-uncommitted
about: >-
  A consumer stops while one call runs and others wait for a thread. None of them is committed.
proves: [offset-no-pass, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {threads: 2}
listener:
  - {messages: 2..4, attempt: 1, then: hang}
steps:
  - produce: {count: 10}
  - start: a
  - until: {delivered: 0..4}
  - stop: a
  - start: b
  - until: {succeeded: 0..10}
