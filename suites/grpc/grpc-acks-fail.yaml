format: 1
name: grpc-acks-fail
about: >-
  An ack is refused, fails, is lost, and loses its reply. Each is repeated.
proves: [settle-retry]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - start: a
  - fault: {request: ack, do: {answer: 50001}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: ack, do: {answer: 14}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: ack, do: drop_request}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: ack, do: {fail_reply: 14}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
