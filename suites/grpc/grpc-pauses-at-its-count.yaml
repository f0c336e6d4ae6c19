format: 1
name: grpc-pauses-at-its-count
about: >-
  The listener hangs under a backlog. The client stops receiving at its limit of messages.
proves: [flow-cache]
needs: [topic_max_messages]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, topic_max_messages: 10}
listener:
  - {messages: 0..150, attempt: 1, then: hang}
steps:
  - produce: {count: 150}
  - start: a
  - wait: 70s
