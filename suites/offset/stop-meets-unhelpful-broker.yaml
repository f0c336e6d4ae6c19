format: 1
name: stop-meets-unhelpful-broker
about: >-
  At three stops in a row, the request to leave is refused, lost and slow. Each stop ends, and
  nothing is lost.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 30, every: 1s}
  - start: a
  - wait: 5s
  - fault: {request: unregister, do: {answer: 1}}
  - restart: a
  - wait: 5s
  - fault: {request: unregister, do: drop_request}
  - restart: a
  - wait: 5s
  - fault: {request: unregister, do: {delay: 2s}}
  - restart: a
  - until: {succeeded: 0..30}
