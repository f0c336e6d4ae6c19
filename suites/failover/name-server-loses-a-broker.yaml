format: 1
name: name-server-loses-a-broker
about: >-
  A broker that runs on is cut off from the name server, which drops it from the routes. When it is
  back in them, its queues must be read again from where they were left.
proves: [delivery-at-least-once, start-position]
topics: {orders: {queues: 1}}
broker: {brokers: 2}
steps:
  - start: a
  - produce: {count: 10}
  - until: {committed: 5}
  - link: {between: [broker-b, name-server-1], do: cut}
  - wait: 3m
  - produce: {count: 10}
  - heal
  - until: {succeeded: 10..20, within: 3m}
