format: 1
name: mixed-retries-cross-members
about: >-
  Messages keep failing on every member, and their retries reach whoever holds the retry queue,
  first a and then b. The count goes on from client to client, and runs out once.
proves: [retry-send-back, retry-count, delivery-retry-identity]
needs: [max_retries]
topics: {orders: {queues: 3}}
broker: {delay_levels: 20s}
consumer: {max_retries: 3}
listener:
  - {messages: 0..3, then: fail}
  - {messages: 3..6, attempt: 1..4, then: fail}
steps:
  - start: a
  - start: b
  - start: c
  - wait: 30s
  - produce: {count: 6, tag: paid, keys: [order-1], properties: {region: north}}
  - until: {delivered: 0..6, count: 2}
  - wait: 10s
  - stop: a
  - until: {succeeded: 3..6, within: 3m}
expect: {dead_lettered: 3}
