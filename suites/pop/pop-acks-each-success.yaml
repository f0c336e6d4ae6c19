format: 1
name: pop-acks-each-success
about: >-
  Messages of four queues come in one reply, and one call is slow. Each is delivered once and acked
  when its own call ends.
proves: [lease-one-call, ack-only-success, ack-success, delivery-intact]
topics: {orders: {queues: 4}}
consumer: {style: pop}
listener:
  - {messages: 0, takes: 20s}
  - {takes: 1s}
steps:
  - produce: {count: 6, tag: paid, keys: [k1, k2], properties: {城市: 杭州}}
  - produce: {count: 2, size: 64KiB, compress: zlib}
  - start: a
  - until: {succeeded: 0..8}
