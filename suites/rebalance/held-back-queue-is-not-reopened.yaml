format: 1
name: held-back-queue-is-not-reopened
about: >-
  Flow control stops a queue's pulls for three minutes. The queue is not dead, and reopening it
  would deliver its messages twice.
proves: [rebalance-pull-idle]
topics: {orders: {queues: 1}}
consumer: {queue_max_messages: 20}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: queue_max_messages + 80}
  - start: a
  - wait: 3m
