format: 1
name: pop-listener-throws
about: >-
  Null and an exception are failures, and are nacked like any other.
proves: [retry-null-or-throw]
topics: {orders: {queues: 1}}
consumer: {style: pop}
listener:
  - {messages: 0, attempt: 1, then: throw}
  - {messages: 1, attempt: 1, then: return_null}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
