format: 1
name: requests-are-lost-one-way
about: >-
  For 40 seconds nothing that the consumer sends arrives, while its messages fail.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0..3, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: 0..6}
  - partition_outbound: a
  - produce: {count: 4}
  - wait: 40s
  - heal
  - until: {succeeded: 0..10}
