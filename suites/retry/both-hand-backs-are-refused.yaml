format: 1
name: both-hand-backs-are-refused
about: >-
  The broker refuses the send-back and the copy. The message stays with the consumer, and holds
  the commit until it succeeds.
proves: [retry-send-back-fails, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1..5, then: fail}
steps:
  - fault: {request: send, times: always, do: {answer: 1}}
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
