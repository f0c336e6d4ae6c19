format: 1
name: grpc-background-calls-fail
about: >-
  Assignment queries, route queries and heartbeats are refused and lost. Each timer goes on, and a
  new topic is taken up.
proves: [receive-continues, timer-heartbeat]
topics: {orders: {queues: 1}, refunds: {queues: 1}}
consumer: {protocol: grpc}
consumers: {a: {subscribe: {orders: "*"}}}
steps:
  - start: a
  - fault: {request: assignment, times: 2, do: {answer: 50001}}
  - fault: {request: heartbeat, times: 2, do: {answer: 14}}
  - fault: {request: route, do: {answer: 50001}}
  - wait: 45s
  - fault: {request: assignment, do: drop_request}
  - fault: {request: heartbeat, do: drop_reply}
  - wait: 20s
  - subscribe: {consumer: a, topic: refunds, tags: "*"}
  - produce: {topic: refunds, count: 2}
  - produce: {topic: orders, count: 2}
  - until: {succeeded: 0..4}
  - wait: 40s
