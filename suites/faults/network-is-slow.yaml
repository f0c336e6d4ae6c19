format: 1
name: network-is-slow
about: >-
  Every frame takes half a second longer each way, through failures and a rebalance.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 4}}
broker: {delay_levels: 1s}
listener:
  - {messages: [3, 11, 22], attempt: 1, then: fail}
steps:
  - start: a
  - latency: {consumer: a, delay: 500ms}
  - produce: {count: 30, every: 1s}
  - wait: 10s
  - start: b
  - until: {succeeded: 0..30}
