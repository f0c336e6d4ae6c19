format: 1
name: send-back-is-refused
about: >-
  The broker answers a send-back with an error. The message must come again by another way.
proves: [retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, attempt: 1, then: fail}
steps:
  - fault: {request: send_back, do: {answer: 1}}
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
