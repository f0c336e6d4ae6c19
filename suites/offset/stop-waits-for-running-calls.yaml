format: 1
name: stop-waits-for-running-calls
about: >-
  With time to wait, a stop lets one call succeed and one fail before the last commit.
proves: [offset-no-pass, offset-shutdown]
needs: [shutdown_wait]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {shutdown_wait: 20s}
listener:
  - {messages: 1, attempt: 1, takes: 5s}
  - {messages: 2, attempt: 1, takes: 5s, then: fail}
steps:
  - produce: {count: 4}
  - start: a
  - until: {delivered: 0..4}
  - restart: a
  - until: {succeeded: 0..4}
