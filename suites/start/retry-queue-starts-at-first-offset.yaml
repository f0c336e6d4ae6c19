format: 1
name: retry-queue-starts-at-first-offset
about: >-
  A retry is stored before the group has opened its retry queue. Starting from the last offset
  must not skip it.
proves: [start-position]
needs: [start_from]
topics: {orders: {queues: 1}}
broker: {generation: 4.x, delay_levels: 1s, cold_reads: true}
consumer: {start_from: last}
listener:
  - {messages: 0, attempt: 1, then: fail}
steps:
  - fault: {request: query_offset, topic: "%RETRY%workers", times: always, do: {answer: 1}}
  - start: a
  - until: {committed: 0, topic: orders}
  - produce: {count: 1}
  - until: {requests: send_back}
  - wait: 5s
  - heal
  - until: {succeeded: 0}
