format: 1
name: send-back-reply-is-lost
about: >-
  The broker takes a message back, and its reply is lost. Two copies are fine; none is not.
proves: [retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - fault: {request: send_back, do: drop_reply}
  - produce: {count: 1}
  - start: a
  - until: {succeeded: 0}
  - produce: {count: 2}
  - until: {fired: 1}
  - wait: 15s
