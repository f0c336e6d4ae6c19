format: 1
name: orderly-message-runs-out-of-retries
about: >-
  With two retries allowed, a message that always fails is dead-lettered, and only then does its
  queue move on.
proves: [orderly-max-retries]
needs: [max_retries]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {orderly: true, max_retries: 2}
listener:
  - {messages: 1, then: fail}
steps:
  - produce: {count: 4}
  - start: a
  - until: {succeeded: 2..4}
