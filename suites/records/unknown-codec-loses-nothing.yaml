format: 1
name: unknown-codec-loses-nothing
about: >-
  A newer producer sends LZ4 and Zstandard bodies among plain ones, whether or not the client knows
  these codecs. It must not drop them or their neighbours, nor pass them on still compressed.
proves: [offset-no-pass, delivery-intact]
despite: [lz4, zstd]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 2}
  - produce: {size: 16KiB, compress: lz4}
  - produce: {count: 2}
  - produce: {size: 16KiB, compress: zstd}
  - produce: {count: 2}
  - start: a
