format: 1
name: network-stalls-then-bursts
about: >-
  Traffic is held back for 20 seconds while another member joins, and then arrives all at once.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0..4, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 8}
  - start: a
  - until: {delivered: 0..8}
  - hold: a
  - launch: b
  - produce: {count: 8}
  - wait: 20s
  - heal
  - until: {succeeded: 0..16}
