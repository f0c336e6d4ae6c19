format: 1
name: consumer-freezes-past-its-membership
about: >-
  A member freezes with calls running, for so long that the broker drops it. It wakes to find that
  another has taken its queues.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
listener:
  - {messages: 0..4, attempt: 1, takes: 10s}
steps:
  - start: a
  - start: b
  - produce: {count: 4}
  - until: {delivered: 0..4}
  - pause: a
  - produce: {count: 6}
  - until: {succeeded: 4..10, within: 3m}
  - unpause: a
  - produce: {count: 6}
  - until: {succeeded: 0..16}
