format: 1
name: hand-backs-are-lost-before-crash
about: >-
  A message keeps failing and no hand-back arrives, so it lives only in the consumer's memory. The
  commit must wait, or a kill loses it.
proves: [offset-no-pass, retry-send-back-fails]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, consumer: a, then: fail}
steps:
  - fault: {request: send, times: always, do: drop_request}
  - fault: {request: send_back, times: always, do: drop_request}
  - produce: {count: 3}
  - start: a
  - until: {fired: 1}
  - wait: 30s
  - kill: a
  - heal
  - start: b
  - until: {succeeded: 0}
