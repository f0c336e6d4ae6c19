format: 1
name: mixed-members-share-a-namespace
about: >-
  Two members read and retry under a namespace. Both must wrap the names of the topic, the group
  and its retry topic alike, or they are two groups.
proves: [rebalance-allocation, retry-send-back, retry-count]
needs: [max_retries]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumer: {namespace: dev, max_retries: 1}
listener:
  - {messages: 0..2, attempt: 1, then: fail}
  - {messages: 2..4, then: fail}
steps:
  - start: a
  - start: b
  - wait: 30s
  - produce: {count: 6}
  - until: {delivered: 0..4, count: 2}
expect: {dead_lettered: 2, duplicates: 0}
