format: 1
name: broadcast-orderly-listener-fails
about: >-
  An orderly listener's failure is retried in place when broadcasting too.
proves: [orderly-suspend, broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, orderly: true}
listener:
  - {messages: 1, attempt: 1..3, then: fail}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
