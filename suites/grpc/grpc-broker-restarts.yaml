format: 1
name: grpc-broker-restarts
about: >-
  One of two brokers is killed and comes back. The loop of the other goes on meanwhile.
proves: [receive-continues]
topics: {orders: {queues: 1}}
broker: {brokers: 2}
consumer: {protocol: grpc}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
  - wait: 10s
  - kill_server: broker-b
  - produce: {count: 2, broker: broker-a}
  - wait: 20s
  - start_server: broker-b
  - produce: {count: 4}
  - until: {succeeded: 0..10}
