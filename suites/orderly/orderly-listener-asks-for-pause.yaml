format: 1
name: orderly-listener-asks-for-pause
about: >-
  An orderly listener fails and asks for a pause of 8 seconds, while new messages keep arriving.
proves: [orderly-suspend]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 0, attempt: 1..3, suspend: 8s, then: fail}
steps:
  - start: a
  - produce: {count: 8, every: 2s}
  - until: {succeeded: 0..8}
