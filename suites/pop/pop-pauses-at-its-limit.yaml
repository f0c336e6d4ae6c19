format: 1
name: pop-pauses-at-its-limit
about: >-
  The listener hangs under a backlog. The client stops popping once it holds more than its limit.
proves: [flow-cache]
needs: [queue_max_messages]
topics: {orders: {queues: 2}}
consumer: {style: pop, queue_max_messages: 10, pull_batch_size: 8}
listener:
  - {messages: 0..100, attempt: 1, then: hang}
steps:
  - produce: {count: 100}
  - start: a
  - wait: 15s
