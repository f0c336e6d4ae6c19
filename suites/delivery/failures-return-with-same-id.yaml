format: 1
name: failures-return-with-same-id
about: >-
  Messages fail twice. Each retry has the id, topic, tag, keys and properties of the first
  delivery.
proves: [delivery-at-least-once, delivery-retry-identity]
topics: {orders: {queues: 2}, refunds: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {attempt: 1..3, then: fail}
steps:
  - produce: {topic: orders, count: 4, tag: paid, keys: [order-7, shop-2], properties: {region: eu}}
  - produce: {topic: refunds, count: 2, size: 8KiB, compress: zlib}
  - start: a
  - until: {succeeded: 0..6}
