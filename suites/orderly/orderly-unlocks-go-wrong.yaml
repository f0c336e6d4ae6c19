format: 1
name: orderly-unlocks-go-wrong
about: >-
  At three restarts the unlock is refused, slow and lost. Order holds, and every message arrives.
proves: [orderly-sequence, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
steps:
  - produce: {count: 30, every: 1s}
  - start: a
  - until: {succeeded: 3}
  - fault: {request: unlock, do: {answer: 1}}
  - restart: a
  - until: {succeeded: 10}
  - fault: {request: unlock, do: {delay: 500ms}}
  - restart: a
  - until: {succeeded: 17}
  - fault: {request: unlock, do: drop_request}
  - restart: a
  - until: {succeeded: 0..30}
