format: 1
name: compressed-bodies-count-at-full-size
about: >-
  Bodies that are small on the wire fill the cache once they are inflated.
proves: [flow-size]
needs: [queue_max_size, pull_batch_size]
topics: {orders: {queues: 1}}
consumer: {queue_max_size: 1MiB, pull_batch_size: 4}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 32, size: 128KiB, compress: zlib}
  - start: a
  - until: {received: 16}
  - wait: 15s
