format: 1
name: poll-seeks-under-long-poll
about: >-
  The application seeks while a pull is parked at the queue's end, and the next message answers that
  pull. It must not overtake the failed one.
proves: [poll-seek, poll-commit-no-pass]
topics: {orders: {queues: 2}}
consumer: {style: pull, auto_commit: false}
listener:
  - {messages: [2, 9], attempt: 1, takes: 1s, then: fail}
steps:
  - start: a
  - produce: {count: 20, every: 700ms}
  - until: {succeeded: 0..20}
