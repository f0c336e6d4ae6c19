format: 1
name: listener-changes-message-then-fails
about: >-
  The listener overwrites a body, a topic and properties, and fails. Send-backs are refused, so
  the client sends copies, which must be of what was produced.
proves: [delivery-retry-identity]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, attempt: 1, mutate: body, then: fail}
  - {messages: 1, attempt: 1, mutate: topic, then: fail}
  - {messages: 2, attempt: 1, mutate: properties, then: fail}
steps:
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - produce: {count: 3, properties: {region: eu}}
  - start: a
  - until: {succeeded: 0..3}
