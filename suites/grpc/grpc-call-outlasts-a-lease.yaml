format: 1
name: grpc-call-outlasts-a-lease
about: >-
  A call takes longer than a lease and than the proxy waits for a heartbeat. The proxy renews it,
  and the first handle stays good.
proves: [timer-heartbeat, ack-success]
topics: {orders: {queues: 1}}
consumer: {protocol: grpc, threads: 1}
listener:
  - {messages: 0, attempt: 1, takes: 150s}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2, within: 4m}
