format: 1
name: poll-queue-returns-under-old-pull
about: >-
  A member loses a queue while its pull is parked, and gets it back before that pull returns. The old
  pull's reply must not move the position of the new one.
proves: [poll-no-gap, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {style: pull}
steps:
  - start: b
  - fault: {request: pull, consumer: a, times: always, do: drop_request}
  - fault: {request: pull, consumer: b, queue: 0, do: {delay_reply: 12s}}
  - produce: {queue: 0}
  - until: {fired: 1}
  - produce: {queue: 0, count: 3}
  - launch: a
  - wait: 3s
  - fault: {request: pull, consumer: b, queue: 0, do: drop_request}
  - kill: a
  - until: {succeeded: 0..4}
