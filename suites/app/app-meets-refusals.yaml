format: 1
name: app-meets-refusals
about: The broker is too busy for some pulls, and then takes back no failed message for a while.
proves: [delivery-at-least-once]
topics: {orders: {queues: 2}}
steps:
  - start: a
  - fault: {request: pull, topic: orders, times: 2, do: {answer: 2}}
  - produce: {count: 10}
  - until: {fired: 2}
  - until: {succeeded: 0..10}
  - hold: a
  - produce: {count: 20}
  - read_only: broker-a
  - heal
  - until: {delivered: 10..30}
  - wait: 1s
  - writable: broker-a
