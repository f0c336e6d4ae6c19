format: 1
name: send-back-is-lost
about: >-
  A send-back never reaches the broker. The message returns by another way.
proves: [retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - fault: {request: send_back, do: drop_request}
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0}
  - produce: {count: 2}
  - until: {succeeded: 0..3}
