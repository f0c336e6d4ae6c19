format: 1
name: grpc-reply-is-lost
about: >-
  A reply with messages never arrives. The proxy renews their leases until the consumer stops, and
  then they come back.
proves: [delivery-at-least-once, receive-continues]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - produce: {count: 2}
  - fault: {request: receive, do: drop_reply}
  - launch: a
  - until: {fired: 1}
  - wait: 30s
  - produce: {count: 2}
