format: 1
name: send-back-and-copy-time-out
about: >-
  Send-backs and copies arrive only after the client has given up on them.
proves: [retry-send-back-fails, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - fault: {request: send, times: always, do: {delay: 12s}}
  - fault: {request: send_back, times: always, do: {delay: 12s}}
  - produce: {count: 3}
  - start: a
  - until: {fired: 1}
  - wait: 25s
