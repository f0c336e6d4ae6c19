format: 1
name: orderly-listener-commits-by-hand
about: >-
  An orderly listener turns automatic commits off and commits each batch itself. A batch that fails
  comes again, and a restart repeats nothing.
proves: [orderly-suspend, offset-progress]
needs: [auto_commit]
topics: {orders: {queues: 1}}
consumer: {orderly: true, auto_commit: false, batch_size: 2}
listener:
  - {messages: 2, attempt: 1, then: fail}
  - {messages: 6, attempt: 1, then: throw}
steps:
  - produce: {count: 10}
  - start: a
  - until: {committed: 10}
  - restart: a
  - produce: {count: 2}
  - until: {succeeded: 0..12}
