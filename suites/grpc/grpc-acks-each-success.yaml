format: 1
name: grpc-acks-each-success
about: >-
  A backlog, and then messages for a parked poll. Each is acked as soon as its own call ends.
proves: [ack-success, ack-only-success, lease-one-call, handle-current, settings-sync]
topics: {orders: {queues: 2}}
consumer: {protocol: grpc}
listener:
  - {messages: 0, takes: 25s}
steps:
  - produce: {count: 40}
  - start: a
  - until: {succeeded: 0..40}
  - produce: {count: 3, every: 2s}
