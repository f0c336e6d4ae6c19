format: 1
name: grpc-proxy-restarts
about: >-
  The proxy is killed and comes back knowing nobody. The client sends its settings again, and goes
  on.
proves: [settings-sync, receive-continues]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
  - wait: 5s
  - kill_server: proxy
  - wait: 5s
  - start_server: proxy
  - produce: {count: 2}
  - wait: 3m
