format: 1
name: send-back-is-cut-off
about: >-
  The connection closes under a send-back.
proves: [retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - fault: {request: send_back, do: cut}
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0}
  - produce: {count: 2}
  - until: {succeeded: 0..3}
