format: 1
name: broadcast-outlasts-broker-outage
about: >-
  One of two brokers leaves the routes and returns with new messages. The member still has its
  offset there.
proves: [broadcast-resume]
topics: {orders: {queues: 1}}
broker: {brokers: 2}
consumer: {mode: broadcasting, start_from: last}
steps:
  - start: a
  - wait: 5s
  - produce: {count: 4}
  - until: {succeeded: 0..4}
  - wait: 30s
  - kill_server: broker-b
  - wait: route_interval + rebalance_interval + 15s
  - start_server: broker-b
  - produce: {count: 4}
  - until: {succeeded: 4..8, within: 90s}
  - wait: 2s
  - restart: a
