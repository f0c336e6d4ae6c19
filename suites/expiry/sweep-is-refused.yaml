format: 1
name: sweep-is-refused
about: >-
  The broker refuses a hung message, by send-back and as a copy. The commit must stay at it, so
  that it survives a kill.
proves: [expiry-send-back-fails]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 3}
  - start: a
  - fault: {request: send, times: always, do: {answer: 1}}
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - until: {fired: 1, within: consume_timeout * 2 + 40s}
  - wait: 5s
  - produce: {count: 2}
  - wait: 20s
  - kill: a
  - heal
  - start: a
