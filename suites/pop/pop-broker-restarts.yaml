format: 1
name: pop-broker-restarts
about: >-
  One of two brokers is killed and comes back. Its leases outlive that, and the client pops from it
  again.
proves: [receive-continues, timer-heartbeat]
topics: {orders: {queues: 1}}
broker: {brokers: 2}
consumer: {style: pop}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
  - wait: 10s
  - kill_server: broker-b
  - wait: 10s
  - start_server: broker-b
  - produce: {count: 4}
  - until: {succeeded: 0..8}
  - wait: 35s
