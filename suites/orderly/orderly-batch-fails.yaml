format: 1
name: orderly-batch-fails
about: >-
  An orderly batch fails twice. All of it comes again before anything later.
proves: [orderly-sequence, orderly-suspend]
needs: [batch_size]
topics: {orders: {queues: 1}}
consumer: {orderly: true, batch_size: 3}
listener:
  - {messages: 4, attempt: 1..3, then: fail}
  - {takes: 500ms}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 0..12}
