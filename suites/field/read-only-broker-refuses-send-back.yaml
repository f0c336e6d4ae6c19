format: 1
name: read-only-broker-refuses-send-back
about: >-
  An operator makes the broker read-only to drain it, and a message fails meanwhile. The refusal
  is a reply, but no acceptance.
proves: [retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 0..3}
  - read_only: broker-a
  - release: {then: fail}
  - wait: 3s
  - writable: broker-a
  - until: {succeeded: 0}
