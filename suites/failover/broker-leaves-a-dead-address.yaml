format: 1
name: broker-leaves-a-dead-address
about: >-
  A broker comes back at a new address, as a pod does, and connecting to the old one hangs. The
  consumer must not spend so long on it that it fails to learn the new one. After apache/rocketmq 2763.
proves: [delivery-at-least-once, timer-route]
topics: {orders: {queues: 32}}
steps:
  - start: a
  - produce: {count: 32}
  - until: {committed: 1}
  - kill_server: broker-a
  - dead_address: broker-a
  - wait: 10s
  - move_server: broker-a
  - produce: {count: 32}
  - until: {succeeded: 32..64, within: 9m}
