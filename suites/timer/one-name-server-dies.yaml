format: 1
name: one-name-server-dies
about: >-
  Each of two name servers is down in turn. The consumer learns of new queues from the other.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {name_servers: 2}
steps:
  - start: a
  - kill_server: name-server-1
  - resize: {queues: 2}
  - produce: {queue: 1, count: 2}
  - until: {succeeded: 0..2}
  - start_server: name-server-1
  - wait: 35s
  - kill_server: name-server-2
  - resize: {queues: 3}
  - produce: {queue: 2, count: 2}
  - until: {succeeded: 2..4}
