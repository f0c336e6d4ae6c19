format: 1
name: orderly-listener-fails
about: >-
  An orderly listener fails three times. The message comes again after each pause, and nothing
  passes it.
proves: [orderly-suspend]
topics: {orders: {queues: 1}}
consumer: {orderly: true, suspend_time: 3s}
listener:
  - {messages: 1, attempt: 1..4, then: fail}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
