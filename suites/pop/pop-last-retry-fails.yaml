format: 1
name: pop-last-retry-fails
about: >-
  A message fails at every attempt. A broker never gives up on a popped message, so the client must
  put it into the dead-letter queue before it acks it.
proves: [delivery-at-least-once, ack-only-success]
needs: [max_retries]
topics: {orders: {queues: 1}}
consumer: {style: pop, max_retries: 1}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {delivered: 1, count: 2}
