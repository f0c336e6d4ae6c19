format: 1
name: first-heartbeat-is-lost
about: >-
  The first heartbeat is lost, so the broker knows no such group. A later one registers it.
proves: [subscription-register, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 3}
  - fault: {request: heartbeat, do: drop_request}
  - launch: a
  - until: {succeeded: 0..3}
