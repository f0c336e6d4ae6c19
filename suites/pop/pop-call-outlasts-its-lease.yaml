format: 1
name: pop-call-outlasts-its-lease
about: >-
  A call hangs past its lease, so the message comes again while it runs. That repeat is legal.
proves: [lease-one-call, delivery-at-least-once]
needs: [invisible_time]
topics: {orders: {queues: 1}}
consumer: {style: pop, invisible_time: 10s}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
  - release: {}
