format: 1
name: slave-takes-over
about: >-
  The master dies and its slave takes over. The consumer must find the new master, and hand a
  failure back to it, while the old one stays away.
proves: [delivery-at-least-once, delivery-stall, timer-route]
topics: {orders: {queues: 2}}
broker: {slaves: 1, delay_levels: 1s}
listener:
  - {messages: 14, attempt: 1, then: fail}
steps:
  - start: a
  - produce: {count: 10}
  - until: {committed: 5}
  - kill_server: broker-a
  - promote: broker-a-slave
  - produce: {count: 10}
  - until: {succeeded: 0..20}
  - wait: 4m
  - produce: {count: 4}
  - until: {succeeded: 20..24}
