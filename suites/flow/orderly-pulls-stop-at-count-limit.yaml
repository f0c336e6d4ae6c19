format: 1
name: orderly-pulls-stop-at-count-limit
about: >-
  An orderly call hangs over a long backlog. Pulls stop near the limit, and go on when it ends.
proves: [flow-count]
topics: {orders: {queues: 1}}
consumer: {orderly: true, queue_max_messages: 50}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: queue_max_messages + 150}
  - start: a
  - until: {received: queue_max_messages}
  - wait: 15s
  - release: {}
