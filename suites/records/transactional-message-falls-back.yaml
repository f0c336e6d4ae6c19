format: 1
name: transactional-message-falls-back
about: >-
  A message of a committed transaction fails, and its send-back is refused. A copy that still bears
  the transaction's mark opens a new transaction on a 4.x broker, and is never seen again.
proves: [retry-send-back-fails, delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {generation: 4.x, delay_levels: 1s, transactional: true}
listener:
  - {messages: 1, attempt: 1, then: fail}
steps:
  - fault: {request: send_back, do: {answer: 1}}
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
