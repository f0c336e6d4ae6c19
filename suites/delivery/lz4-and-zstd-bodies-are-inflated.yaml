format: 1
name: lz4-and-zstd-bodies-are-inflated
about: >-
  Bodies in the newer codecs arrive inflated, on a retry too.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {attempt: 1, then: fail}
steps:
  - produce: {size: 16KiB, compress: lz4}
  - produce: {size: 16KiB, compress: zstd}
  - start: a
  - until: {succeeded: 0..2}
