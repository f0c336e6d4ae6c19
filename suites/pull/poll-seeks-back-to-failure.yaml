format: 1
name: poll-seeks-back-to-failure
about: A poll fails twice with later records fetched, and another in part. Each seek discards them.
proves: [poll-seek, poll-commit-no-pass, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {style: pull, pull_batch_size: 5}
listener:
  - {messages: 7, attempt: 1..3, takes: 7s, then: fail}
  - {messages: 22, attempt: 1, ack: 2}
steps:
  - produce: {count: 30}
  - start: a
  - until: {succeeded: 0..30}
