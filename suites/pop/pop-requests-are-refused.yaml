format: 1
name: pop-requests-are-refused
about: >-
  The broker refuses pops, an ack and a nack, and one reply is lost. The loop goes on after a pause,
  and the leases bring every message back.
proves: [receive-continues, delivery-at-least-once]
topics: {orders: {queues: 2}}
consumer: {style: pop, invisible_time: 20s}
listener:
  - {messages: 2, attempt: 1, then: fail}
steps:
  - fault: {request: receive, times: 3, do: {answer: 1}}
  - fault: {request: ack, do: {answer: 1}}
  - fault: {request: change, do: {answer: 1}}
  - produce: {count: 4}
  - launch: a
  - until: {succeeded: 0..4, within: 3m}
  - fault: {request: receive, do: drop_reply}
  - until: {fired: 1, within: 30s}
  - produce: {count: 2}
