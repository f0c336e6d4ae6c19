format: 1
name: orderly-lock-is-taken-and-returned
about: >-
  A restarted broker gives a busy member's lock to another, so that its next renewal is denied. It
  stops calling, and goes on once it has the lock again.
proves: [orderly-lock, delivery-at-least-once]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {consumer: a, takes: 1s}
  - {consumer: b, then: hang}
steps:
  - produce: {count: 80}
  - start: a
  - wait: 5s
  - until: {requests: lock, consumer: a}
  - wait: 1s
  - fault: {request: heartbeat, consumer: a, times: always, do: {answer: 1}}
  - fault: {request: members, consumer: a, times: always, do: {answer: 1}}
  - kill_server: broker-a
  - wait: 1s
  - start_server: broker-a
  - start: b
  - until: {requests: lock, consumer: a}
  - wait: 25s
  - kill: b
  - heal
  - until: {succeeded: 0..80, within: 4m}
