format: 1
name: orderly-dead-letter-is-refused
about: >-
  A message is out of retries, and for a while the broker refuses to take it. Its queue waits.
proves: [orderly-max-retries]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {orderly: true, max_retries: 1}
listener:
  - {messages: 1, then: fail}
steps:
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - fault: {request: send, times: always, do: {answer: 1}}
  - produce: {count: 4}
  - start: a
  - until: {delivered: 1, count: 2}
  - wait: 15s
  - heal
  - until: {succeeded: 2..4}
