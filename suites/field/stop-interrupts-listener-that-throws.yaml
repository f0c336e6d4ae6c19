format: 1
name: stop-interrupts-listener-that-throws
about: >-
  A stop runs out of patience and interrupts a listener, which throws. Its message is sent back or
  stays uncommitted.
proves: [delivery-at-least-once]
needs: [shutdown_wait]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {shutdown_wait: 5s}
listener:
  - {messages: 0, attempt: 1, then: hang, when_interrupted: throw}
steps:
  - produce: {count: 1}
  - start: a
  - until: {delivered: 0}
  - restart: a
  - until: {succeeded: 0, within: 30s}
