format: 1
name: consumer-restarts-within-its-process
about: >-
  A consumer is stopped and made anew in one process. Nothing of the old one pulls or commits on.
proves: [delivery-at-least-once]
topics: {orders: {queues: 2}}
steps:
  - produce: {count: 10}
  - start: a
  - until: {succeeded: 0..10}
  - restart_in_process: a
  - produce: {count: 10}
  - until: {succeeded: 10..20}
  - wait: 20s
