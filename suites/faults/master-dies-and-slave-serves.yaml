format: 1
name: master-dies-and-slave-serves
about: >-
  The master dies with a backlog that its slave holds too. A message fails meanwhile, and no
  broker can take it back until the master returns.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {slave: true, delay_levels: 1s}
listener:
  - {messages: 7, attempt: 1, then: fail}
steps:
  - produce: {count: 5}
  - start: a
  - until: {committed: 5}
  - stop: a
  - produce: {count: 5}
  - wait: 15s
  - kill_server: broker-a
  - launch: a
  - wait: 45s
  - start_server: broker-a
  - produce: {count: 5}
  - until: {succeeded: 0..15}
