format: 1
name: grpc-fifo-forwards-fail
about: >-
  The forward of a spent message is refused, fails, is lost, and loses its reply. Each is repeated,
  and the next message waits for it.
proves: [settle-retry, fifo-dead-letter]
topics: {orders: {queues: 1}}
broker: {backoff: {customized: [1s]}}
consumer: {protocol: grpc, orderly: true, max_retries: 2}
listener:
  - {then: fail}
steps:
  - start: a
  - fault: {request: forward, do: {answer: 50001}}
  - produce: {count: 1, properties: {__SHARDINGKEY: g1}}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: forward, do: {answer: 14}}
  - produce: {count: 1, properties: {__SHARDINGKEY: g1}}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: forward, do: drop_request}
  - produce: {count: 1, properties: {__SHARDINGKEY: g1}}
  - until: {fired: 1}
  - wait: 20s
  - fault: {request: forward, do: {fail_reply: 14}}
  - produce: {count: 1, properties: {__SHARDINGKEY: g1}}
  - until: {fired: 1}
  - wait: 20s
