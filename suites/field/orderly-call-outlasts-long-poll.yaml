format: 1
name: orderly-call-outlasts-long-poll
about: >-
  The only message hangs in an orderly listener, and the next pull comes back empty. That must not
  commit past it.
proves: [offset-no-pass]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 1}
  - start: a
  - until: {delivered: 0}
  - wait: 45s
  - release: {}
