format: 1
name: topic-size-limit-is-shared-among-queues
about: >-
  A limit of 3 MiB for the topic leaves 1 MiB to each of two queues and the retry queue.
proves: [flow-topic-threshold]
needs: [topic_max_size]
topics: {orders: {queues: 2}}
consumer: {topic_max_size: 3MiB}
listener:
  - {attempt: 1, then: hang}
steps:
  - start: a
  - until: {pulling: 2}
  - wait: 25s
  - produce: {queue: 0, count: 28, size: 128KiB}
  - wait: 15s
