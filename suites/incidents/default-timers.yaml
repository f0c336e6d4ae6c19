format: 1
name: default-timers
about: >
  Every timer at its default: offsets every 5 s, heartbeats and routes every 30 s, and a heartbeat
  at once on subscribe. Null counts as a failure. A message returns after 5 s only when both
  hand-backs fail. A broker that falls silent leaves the routes after 2 minutes.
proves: [timer-persist, timer-heartbeat, timer-route, subscription-register, retry-null-or-throw, retry-send-back-fails]
expect: {diagnoses: [retried-in-place, silent-broker]}
topics: {orders: {queues: 1}, refunds: {queues: 1}}
broker: {brokers: 2}
consumers:
  a: {subscribe: {orders: "*"}}
listener:
  - {messages: 0, attempt: 1, then: return_null}
  - {messages: 4, attempt: 1, then: fail}
steps:
  - produce: {topic: orders, count: 4}
  - start: a
  - wait: 65s
  - subscribe: {consumer: a, topic: refunds}
  - fault: {request: send_back, times: always, do: {answer: 1}}
  - fault: {request: send, times: always, do: {answer: 1}}
  - produce: {topic: orders}
  - until: {succeeded: 4}
  - heal
  - pause_server: broker-b
  - wait: 3m30s
