format: 1
name: grpc-odd-messages
about: >-
  Tiny, large and non-ASCII messages, with and without tags and keys. Each arrives as
  it was sent, also at its retry.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc}
listener:
  - {messages: [0, 3], attempt: 1, then: fail}
steps:
  - produce: {count: 1, size: 8KiB}
  - produce: {count: 1, body: "订单 ✓", tag: 已付, keys: [k1, 键], properties: {地区: "华东 1", note: "a=b; c"}}
  - produce: {count: 1, size: 1B}
  - produce: {count: 1, tag: paid, keys: [k1], properties: {region: east}}
  - produce: {count: 1, size: 3MiB}
  - start: a
