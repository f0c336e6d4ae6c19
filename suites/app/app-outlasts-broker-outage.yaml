format: 1
name: app-outlasts-broker-outage
about: The broker dies with work in hand, and comes back without the latest commits.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 20}
  - until: {delivered: 0..20}
  - kill_server: broker-a
  - wait: 2s
  - start_server: broker-a
  - produce: {count: 20}
