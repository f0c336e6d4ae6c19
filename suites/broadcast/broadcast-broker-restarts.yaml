format: 1
name: broadcast-broker-restarts
about: >-
  The broker restarts under a broadcasting consumer, which registers again and reads on.
proves: [broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
steps:
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 0..5}
  - kill_server: broker-a
  - wait: 5s
  - start_server: broker-a
  - produce: {count: 5}
  - until: {succeeded: 5..10}
