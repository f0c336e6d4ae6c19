format: 1
name: grpc-receives-fail
about: >-
  Receives are refused, throttled, failed and lost. The loop goes on after each.
proves: [receive-continues]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc}
steps:
  - start: a
  - fault: {request: receive, times: 3, do: {answer: 50001}}
  - produce: {count: 1}
  - until: {fired: 3}
  - produce: {count: 1}
  - until: {succeeded: 0..2}
  - fault: {request: receive, times: 3, do: {answer: 42900}}
  - produce: {count: 1}
  - until: {fired: 3}
  - produce: {count: 1}
  - until: {succeeded: 0..4}
  - fault: {request: receive, times: 3, do: {answer: 14}}
  - produce: {count: 1}
  - until: {fired: 3}
  - produce: {count: 1}
  - until: {succeeded: 0..6}
  - fault: {request: receive, times: 1, do: drop_request}
  - produce: {count: 1}
  - until: {fired: 1}
  - produce: {count: 1}
  - until: {succeeded: 0..8}
  - fault: {request: receive, times: 1, do: cut}
  - produce: {count: 1}
  - until: {fired: 1}
  - produce: {count: 1}
  - until: {succeeded: 0..10}
