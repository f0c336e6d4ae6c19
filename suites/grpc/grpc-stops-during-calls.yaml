format: 1
name: grpc-stops-during-calls
about: >-
  A stop meets a call that succeeds and one that fails. Both are settled before the proxy is told.
proves: [stop-drains]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc}
listener:
  - {messages: 0, attempt: 1, takes: 5s}
  - {messages: 1, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 2}
  - start: a
  - until: {delivered: 0..2}
  - stop: a
  - start: b
