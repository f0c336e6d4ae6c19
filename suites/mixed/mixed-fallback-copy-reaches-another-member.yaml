format: 1
name: mixed-fallback-copy-reaches-another-member
about: >-
  The broker refuses each member's first send-back. A copy that one client then sends to the retry
  topic must reach the other's listener whole, under its first topic.
proves: [retry-send-back-fails, delivery-retry-identity]
topics: {orders: {queues: 2}}
broker: {delay_levels: 20s}
listener:
  - {attempt: 1, then: fail}
steps:
  - start: a
  - start: b
  - wait: 30s
  - fault: {request: send_back, times: 2, do: {answer: 1}}
  - produce: {count: 2, tag: paid, keys: [order-1], properties: {region: north}}
  - until: {delivered: 0..2}
  - wait: 10s
  - stop: a
  - until: {succeeded: 0..2}
