format: 1
name: orderly-offset-query-is-refused-at-handover
about: >-
  An orderly successor takes the lock, and the broker is too busy to tell it the offset. It asks
  again.
proves: [start-query-error]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {orderly: true, start_from: last}
steps:
  - start: a
  - until: {committed: 0}
  - produce: {count: 5}
  - until: {committed: 5}
  - stop: a
  - produce: {count: 5}
  - fault: {request: query_offset, topic: orders, times: 2, do: {answer: 2}}
  - launch: b
  - until: {succeeded: 5..10, within: 3m}
