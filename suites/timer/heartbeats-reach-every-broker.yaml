format: 1
name: heartbeats-reach-every-broker
about: >-
  Heartbeats go to both masters and to the slave.
proves: [timer-heartbeat]
topics: {orders: {queues: 1}}
broker: {brokers: 2, slave: true}
steps:
  - produce: {count: 4}
  - start: a
  - wait: heartbeat_interval * 3 + 10s
