format: 1
name: timers-follow-their-settings
about: >-
  Heartbeats, commits and route refreshes keep the periods that were set.
proves: [timer-heartbeat, timer-persist, timer-route]
needs: [heartbeat_interval, persist_interval, route_interval]
topics: {orders: {queues: 1}}
consumer: {heartbeat_interval: 10s, persist_interval: 2s, route_interval: 10s}
steps:
  - produce: {count: 3}
  - start: a
  - wait: 70s
