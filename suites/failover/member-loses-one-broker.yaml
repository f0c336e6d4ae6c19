format: 1
name: member-loses-one-broker
about: One member cannot reach one of two brokers for a while, and reaches everything else.
proves: [delivery-at-least-once, offset-no-pass]
topics: {orders: {queues: 2}}
broker: {brokers: 2, delay_levels: 1s}
listener:
  - {messages: 8..16, attempt: 1, takes: 3s, then: fail}
steps:
  - start: a
  - start: b
  - produce: {count: 8}
  - until: {succeeded: 0..8}
  - produce: {count: 8}
  - until: {delivered: 8..16}
  - link: {between: [b, broker-b], do: cut}
  - produce: {count: 8}
  - wait: 50s
  - heal
  - until: {succeeded: 0..24}
