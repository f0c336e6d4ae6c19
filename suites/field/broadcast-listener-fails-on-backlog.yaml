format: 1
name: broadcast-listener-fails-on-backlog
about: >-
  A broadcasting member returns to a backlog, and its listener fails on one message. That one is
  dropped, and the rest of its pull reply still arrives.
proves: [broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
listener:
  - {messages: 2, then: fail}
steps:
  - start: a
  - produce: {count: 1}
  - until: {succeeded: 0}
  - wait: 6s
  - stop: a
  - produce: {count: 5}
  - start: a
  - until: {delivered: 1..6, within: 30s}
