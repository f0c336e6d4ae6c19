format: 1
name: transactional-message-is-dead-lettered-in-order
about: >-
  An orderly listener gives up on a message of a committed transaction. It reaches the dead-letter
  queue of a 4.x broker only if its copy has lost the transaction's mark.
proves: [orderly-max-retries, delivery-at-least-once]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {generation: 4.x, delay_levels: 1s, transactional: true}
consumer: {orderly: true, max_retries: 1}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 2}
