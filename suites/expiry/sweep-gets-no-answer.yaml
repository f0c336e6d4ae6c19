format: 1
name: sweep-gets-no-answer
about: >-
  The sweep's send-back and its copy are both lost. The commit must stay at the hung message.
proves: [expiry-send-back-fails]
needs: [expiry, consume_timeout]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {consume_timeout: 1m}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 1}
  - start: a
  - fault: {request: send, times: always, do: drop_request}
  - fault: {request: send_back, times: always, do: drop_request}
  - until: {fired: 1, within: consume_timeout * 2 + 40s}
  - wait: 15s
  - produce: {count: 2}
  - wait: 25s
  - kill: a
  - heal
  - start: a
