format: 1
name: settings-are-at-their-least
about: >-
  Every count and limit has the lowest value that Java's client allows. The consumer starts, and
  gets each message.
proves: [delivery-at-least-once, delivery-pull-chain]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
consumer:
  {threads: 1, pull_batch_size: 1, queue_max_messages: 1, queue_max_size: 1MiB, max_span: 1, max_retries: 1}
consumers:
  a: {}
  b: {group: auditors, settings: {topic_max_messages: 1, topic_max_size: 1MiB}}
listener:
  - {messages: 2..5, attempt: 1, then: fail}
  - {takes: 300ms}
steps:
  - produce: {count: 12}
  - start: a
  - start: b
