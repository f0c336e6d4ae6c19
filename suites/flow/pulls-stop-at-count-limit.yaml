format: 1
name: pulls-stop-at-count-limit
about: >-
  Every call hangs over a long backlog. Pulls stop near the limit, and go on when the calls end.
proves: [flow-count]
topics: {orders: {queues: 1}}
consumer: {queue_max_messages: 100}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: queue_max_messages + 200}
  - start: a
  - until: {received: queue_max_messages}
  - wait: 15s
