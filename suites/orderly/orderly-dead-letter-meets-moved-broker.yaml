format: 1
name: orderly-dead-letter-meets-moved-broker
about: >-
  A message that runs out of retries was stored before its broker moved, so the address in it is
  dead. It is dead-lettered, and its queue moves on.
proves: [orderly-max-retries, delivery-at-least-once]
needs: [max_retries]
topics: {orders: {queues: 1}}
consumer: {orderly: true, max_retries: 1}
listener:
  - {messages: 0, takes: 2s, then: fail}
steps:
  - produce: {count: 2}
  - move_server: broker-a
  - start: a
  - until: {succeeded: 1}
