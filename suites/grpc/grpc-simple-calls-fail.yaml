format: 1
name: grpc-simple-calls-fail
about: >-
  Receives, acks and a change are refused and fail. The application is told of each, and goes on.
proves: [simple-faithful]
topics: {orders: {queues: 1}}
consumer: {style: simple, invisible_time: 10s, pull_batch_size: 4}
listener:
  - {messages: 3, attempt: 1, suspend: 5s, then: fail}
steps:
  - fault: {request: receive, times: 2, do: {answer: 50001}}
  - fault: {request: ack, do: {answer: 50001}}
  - fault: {request: ack, nth: 2, do: {answer: 14}}
  - fault: {request: change, do: {answer: 50001}}
  - produce: {count: 4}
  - launch: a
  - until: {succeeded: 0..4}
