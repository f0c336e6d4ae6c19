format: 1
name: topic-limit-is-shared-among-queues
about: >-
  A limit of 200 for the topic leaves 40 to each of four queues and the retry queue.
proves: [flow-topic-threshold]
needs: [topic_max_messages]
topics: {orders: {queues: 4}}
consumer: {topic_max_messages: 200}
listener:
  - {attempt: 1, then: hang}
steps:
  - start: a
  - until: {pulling: 4}
  - wait: 25s
  - produce: {count: 600}
  - wait: 15s
