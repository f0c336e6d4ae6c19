format: 1
name: orderly-first-lock-is-lost
about: >-
  The reply to the first lock request is lost, and the next request is slow. No call starts before
  a grant arrives.
proves: [orderly-lock, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
steps:
  - produce: {count: 5}
  - fault: {request: lock, topic: orders, do: drop_reply}
  - launch: a
  - until: {fired: 1}
  - fault: {request: lock, topic: orders, do: {delay: 500ms}}
  - until: {succeeded: 0..5}
