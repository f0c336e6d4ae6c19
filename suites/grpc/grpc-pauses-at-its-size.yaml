format: 1
name: grpc-pauses-at-its-size
about: >-
  The listener hangs under a backlog of large messages. The client stops receiving at its limit of
  bytes.
proves: [flow-cache]
needs: [topic_max_size]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, topic_max_size: 1MiB}
listener:
  - {messages: 0..80, attempt: 1, then: hang}
steps:
  - produce: {count: 80, size: 64KiB}
  - start: a
  - wait: 15s
