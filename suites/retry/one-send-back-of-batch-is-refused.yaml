format: 1
name: one-send-back-of-batch-is-refused
about: >-
  A batch fails, and the broker takes back all of it but one message. That one must not leave with
  the others.
proves: [retry-send-back-fails]
needs: [batch_size]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {batch_size: 4}
listener:
  - {attempt: 1, then: fail}
steps:
  - fault: {request: send, times: always, do: {answer: 1}}
  - fault: {request: send_back, nth: 2, do: {answer: 1}}
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 0..4}
