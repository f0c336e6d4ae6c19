format: 1
name: app-is-deployed-under-traffic
about: >-
  A second instance joins, the first is replaced, and the second leaves, each under traffic. Queues
  change hands four times, and what was in hand is delivered again.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 4}
  - launch: b
  - until: {requests: route, consumer: b, within: 5m}
  - produce: {count: 20, every: 50ms}
  - start: b
  - until: {succeeded: 0..24}
  - produce: {count: 12, every: 100ms}
  - wait: 500ms
  - restart: a
  - until: {succeeded: 0..36}
  - produce: {count: 24, every: 100ms}
  - wait: 500ms
  - stop: b
