format: 1
name: stale-owner-keeps-its-queue-to-itself
about: >-
  A member cannot learn that another has joined, and both take one queue for their own. Only the
  holder of its lock works on it.
proves: [orderly-one-worker]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
steps:
  - start: b
  - produce: {count: 2}
  - until: {succeeded: 0..2}
  - fault: {request: members, consumer: b, times: always, do: {answer: 1}}
  - launch: a
  - wait: 40s
  - produce: {count: 8, every: 500ms}
  - wait: 10s
