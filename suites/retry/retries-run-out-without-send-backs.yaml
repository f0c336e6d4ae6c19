format: 1
name: retries-run-out-without-send-backs
about: >-
  The broker refuses every send-back, so each retry is a fallback send. Those count towards the limit.
proves: [retry-count]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {max_retries: 2}
listener:
  - {then: fail}
steps:
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - produce: {count: 1}
  - start: a
  - wait: 45s
