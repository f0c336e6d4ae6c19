format: 1
name: orderly-last-retry-outlasts-lock
about: >-
  The last retry of a message fails after the broker's lock has lapsed. The message is dead-
  lettered, and does not come back behind later ones.
proves: [orderly-max-retries]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {orderly: true, max_retries: 1}
listener:
  - {messages: 0, attempt: 2, then: hang}
  - {messages: 0, then: fail}
steps:
  - produce: {count: 2}
  - start: a
  - until: {delivered: 0, count: 2}
  - fault: {request: lock, times: always, do: {answer: 1}}
  - wait: 65s
  - release: {then: fail}
  - wait: 10s
