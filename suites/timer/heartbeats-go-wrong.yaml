format: 1
name: heartbeats-go-wrong
about: >-
  Heartbeats are refused, slow and cut off in turn. The next one follows each time.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 20, every: 5s}
  - fault: {request: heartbeat, do: {answer: 1}}
  - until: {fired: 1}
  - fault: {request: heartbeat, do: {delay_reply: 5s}}
  - until: {fired: 1}
  - fault: {request: heartbeat, do: cut}
  - until: {fired: 1}
  - until: {succeeded: 0..20}
