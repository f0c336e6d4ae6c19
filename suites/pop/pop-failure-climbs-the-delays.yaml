format: 1
name: pop-failure-climbs-the-delays
about: >-
  A message fails twice. It is nacked for 10 s and then for 30 s, comes back through the retry
  topic, and is acked there.
proves: [nack-failure, nack-delay, handle-current]
topics: {orders: {queues: 1}}
consumer: {style: pop}
listener:
  - {messages: 1, attempt: 1..3, then: fail}
steps:
  - produce: {count: 3}
  - start: a
  - until: {succeeded: 0..3}
