format: 1
name: queue-limit-survives-rebalance
about: >-
  The limit for a queue is 50, and none is set for the topic. With every call hung, pulls stop
  near 50.
proves: [flow-count]
needs: [queue_max_messages]
topics: {orders: {queues: 1}}
consumer: {queue_max_messages: 50}
listener:
  - {attempt: 1, then: hang}
steps:
  - start: a
  - wait: 5s
  - produce: {count: 400}
  - wait: 15s
