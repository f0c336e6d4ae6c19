format: 1
name: send-back-is-refused-twice
about: A message keeps failing while the broker refuses to take it back. It must not be lost.
proves: [offset-no-pass, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1..4, then: fail}
steps:
  - fault: {request: send_back, times: 2, do: {answer: 1}}
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3, within: 30s}
