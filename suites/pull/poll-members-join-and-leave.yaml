format: 1
name: poll-members-join-and-leave
about: Queues change hands under traffic. Once the group has settled, nothing is polled twice.
proves: [poll-no-gap, poll-commit-no-pass, delivery-repeats]
topics: {orders: {queues: 4}}
consumer: {style: pull}
listener:
  - {takes: 100ms}
steps:
  - start: a
  - produce: {count: 60, every: 500ms}
  - wait: 8s
  - start: b
  - wait: 8s
  - start: c
  - wait: 8s
  - stop: a
  - wait: 2m
  - produce: {count: 8}
  - until: {succeeded: 0..68}
