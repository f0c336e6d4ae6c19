format: 1
name: hosts-have-ipv6-addresses
about: >-
  Records name their producer and their broker by IPv6 addresses, which moves every later field.
  They arrive whole, and one that fails is sent back.
proves: [delivery-intact, retry-send-back]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, ipv6_hosts: true}
listener:
  - {messages: 2, attempt: 1..3, then: fail}
steps:
  - produce: {count: 5, tag: paid, keys: [order-1]}
  - start: a
  - until: {succeeded: 0..5}
