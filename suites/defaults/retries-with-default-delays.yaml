format: 1
name: retries-with-default-delays
about: >-
  With the default delay levels, a message that always fails is dead-lettered after 4 hours and 46
  minutes.
proves: [retry-count, retry-send-back]
topics: {orders: {queues: 1}}
listener:
  - {then: fail}
steps:
  - produce: {count: 1}
  - start: a
  - until: {delivered: 0, count: 17, within: 5h}
