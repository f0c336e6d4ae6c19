format: 1
name: grpc-nacks-fail
about: >-
  A nack is refused, fails, is lost, and loses its reply. Each is repeated.
proves: [settle-retry]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc}
listener:
  - {attempt: 1, then: fail}
steps:
  - start: a
  - fault: {request: change, do: {answer: 50001}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: change, do: {answer: 14}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: change, do: drop_request}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: change, do: {fail_reply: 14}}
  - produce: {count: 1}
  - until: {fired: 1}
  - wait: 20s
