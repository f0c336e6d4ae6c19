format: 1
name: retry-outlives-its-master
about: A retry waits out its delay when the master dies. The new master must release it, and the consumer read it.
proves: [delivery-at-least-once, retry-send-back]
topics: {orders: {queues: 1}}
broker: {slaves: 1, delay_levels: 30s}
listener:
  - {messages: 2, attempt: 1, then: fail}
steps:
  - start: a
  - produce: {count: 5}
  - until: {committed: 5}
  - kill_server: broker-a
  - promote: broker-a-slave
  - until: {succeeded: 0..5}
