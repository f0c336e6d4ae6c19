format: 1
name: queue-returns-during-long-poll
about: >-
  A member loses a queue and gets it back while its old long poll is still held. That poll's empty
  reply must not commit the messages that it had in cache.
proves: [offset-no-pass]
topics: {orders: {queues: 2}}
listener:
  - {attempt: 1..4, then: hang}
steps:
  - start: a
  - produce: {count: 2}
  - until: {delivered: 0..2}
  - start: b
  - wait: 2s
  - kill: b
  - wait: 30s
