format: 1
name: grpc-body-is-compressed
about: >-
  A remoting producer has compressed a body with zlib, which the proxy labels GZIP. It arrives
  inflated, and so does the rest of its reply.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - produce: {count: 1, size: 8KiB, compress: zlib}
  - produce: {count: 1}
  - start: a
