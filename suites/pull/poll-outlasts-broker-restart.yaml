format: 1
name: poll-outlasts-broker-restart
about: The broker dies with its latest offsets unsaved, and pulls are refused for a while after it is back.
proves: [poll-no-gap, poll-commit-progress, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {style: pull}
steps:
  - start: a
  - produce: {count: 10}
  - until: {succeeded: 0..10}
  - kill_server: broker-a
  - wait: 5s
  - fault: {request: pull, times: 3, do: {answer: 2}}
  - start_server: broker-a
  - produce: {count: 10}
  - until: {committed: 10, within: 3m}
