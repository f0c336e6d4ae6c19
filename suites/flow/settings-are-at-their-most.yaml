format: 1
name: settings-are-at-their-most
about: >-
  Every count and limit has the highest value that Java's client allows, and the sizes pass 32 bits.
  The consumer starts, and gets each message.
proves: [delivery-at-least-once, delivery-pull-chain]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s, reply_max_messages: 1024}
consumer:
  max_threads: 1000
  batch_size: 1024
  pull_batch_size: 1024
  queue_max_messages: 65535
  queue_max_size: 1024MiB
  max_span: 65535
  max_retries: 2147483647
  consume_timeout: 24h
consumers:
  a: {}
  b: {group: auditors, settings: {topic_max_messages: 6553500, topic_max_size: 102400MiB}}
listener:
  - {messages: 300, attempt: 1, then: fail}
steps:
  - produce: {count: 300}
  - start: a
  - start: b
  - until: {succeeded: 0..300}
  - produce: {count: 4}
