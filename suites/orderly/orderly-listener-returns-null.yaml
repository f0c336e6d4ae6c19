format: 1
name: orderly-listener-returns-null
about: >-
  An orderly listener returns nothing. The message is retried in place.
proves: [orderly-suspend]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 1, attempt: 1, then: return_null}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
