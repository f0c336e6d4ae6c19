format: 1
name: grpc-topics-share-handles
about: >-
  Two topics are received at one instant, so that their leases have equal handles. Each is settled,
  and renewed, by itself.
proves: [handle-current, ack-success]
topics: {orders: {queues: 1}, refunds: {queues: 1}}
consumer: {protocol: grpc}
listener:
  - {messages: 1, takes: 70s}
steps:
  - produce: {topic: orders, count: 1}
  - produce: {topic: refunds, count: 1}
  - start: a
