format: 1
name: huge-backlog-stays-on-the-broker
about: >-
  Every call hangs over a backlog far beyond the limit. The client does not pull it all into memory.
proves: [flow-count]
needs: [queue_max_messages]
topics: {orders: {queues: 1}}
consumer: {queue_max_messages: 10}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 1200}
  - start: a
  - until: {received: 10}
  - wait: 20s
  - release: {}
