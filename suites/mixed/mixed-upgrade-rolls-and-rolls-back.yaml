format: 1
name: mixed-upgrade-rolls-and-rolls-back
about: >-
  Under traffic with failures, b and d replace a and c one at a time, and then give way to them
  again. With two clients, that is an upgrade and its rollback.
proves: [delivery-at-least-once, offset-no-pass, rebalance-trigger]
topics: {orders: {queues: 6}}
broker: {delay_levels: 1s}
listener:
  - {messages: [7, 23, 41, 58, 77, 96], attempt: 1, takes: 3s, then: fail}
  - {takes: 500ms}
steps:
  - start: a
  - start: c
  - produce: {count: 120, every: 1s}
  - wait: 10s
  - start: b
  - stop: a
  - wait: 20s
  - start: d
  - stop: c
  - wait: 30s
  - start: a
  - stop: b
  - wait: 20s
  - start: c
  - stop: d
  - until: {succeeded: 0..120}
