format: 1
name: pulls-stop-at-size-limit
about: >-
  Every call hangs over 4 MiB of messages. With a limit of 1 MiB, pulls stop at 2.
proves: [flow-size]
needs: [queue_max_size]
topics: {orders: {queues: 1}}
consumer: {queue_max_size: 1MiB}
listener:
  - {attempt: 1, then: hang}
steps:
  - produce: {count: 32, size: 128KiB}
  - start: a
  - until: {received: 16}
  - wait: 15s
