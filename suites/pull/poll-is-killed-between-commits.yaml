format: 1
name: poll-is-killed-between-commits
about: >-
  The application commits after each poll, and is killed in a long one with much more fetched. Its
  successor gets all that was not finished.
proves: [poll-commit-no-pass, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {style: pull, auto_commit: false, pull_batch_size: 5}
listener:
  - {messages: 0, attempt: 1, takes: 3s}
  - {messages: 12, attempt: 1, then: hang}
steps:
  - produce: {count: 40}
  - start: a
  - until: {delivered: 12}
  - wait: 20s
  - kill: a
  - start: b
  - until: {committed: 40}
