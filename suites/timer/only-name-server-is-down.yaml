format: 1
name: only-name-server-is-down
about: >-
  The name server is down for over a minute, and comes back empty. The consumer goes on with the
  routes that it has.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
  - kill_server: name-server-1
  - produce: {count: 14, every: 5s}
  - wait: 70s
  - start_server: name-server-1
  - until: {succeeded: 0..16}
