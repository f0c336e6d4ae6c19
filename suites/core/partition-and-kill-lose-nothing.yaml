format: 1
name: partition-and-kill-lose-nothing
about: >-
  One member is cut off while its messages fail. The network heals, and the other member is killed
  with calls running. Every message still arrives.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 4}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0..20, attempt: 1, takes: 5s, then: fail}
  - {messages: 20..28, attempt: 1, consumer: b, then: hang}
steps:
  - start: a
  - start: b
  - until: {pulling: 4}
  - produce: {count: 20}
  - until: {delivered: 0..20}
  - partition: a
  - wait: 20s
  - heal
  - produce: {count: 20}
  - until: {delivered: 20..40}
  - kill: b
