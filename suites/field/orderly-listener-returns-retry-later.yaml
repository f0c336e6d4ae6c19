format: 1
name: orderly-listener-returns-retry-later
about: >-
  An orderly listener returns the failure value of a concurrent one. The next success must not
  commit past that message.
proves: [orderly-suspend, offset-no-pass]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 0, attempt: 1, then: retry_later}
steps:
  - produce: {count: 3}
  - start: a
  - until: {committed: 3}
