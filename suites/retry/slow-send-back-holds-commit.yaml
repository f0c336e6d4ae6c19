format: 1
name: slow-send-back-holds-commit
about: >-
  A send-back takes two seconds while later messages finish. The commit waits for the broker's
  answer.
proves: [retry-send-back, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - start: a
  - fault: {request: send_back, do: {delay: 2s}}
  - produce: {count: 10, every: 400ms}
  - until: {succeeded: 0..10}
