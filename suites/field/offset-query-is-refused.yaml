format: 1
name: offset-query-is-refused
about: >-
  A group returns to a backlog, and its offset query gets an error. That does not make it a new
  group, which would start at the end.
proves: [start-query-error]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {start_from: last}
steps:
  - start: a
  - until: {committed: 0}
  - produce: {count: 10}
  - until: {committed: 10}
  - stop: a
  - produce: {count: 10}
  - fault: {request: query_offset, topic: orders, do: {answer: 1}}
  - start: a
  - until: {pulling: 1}
  - produce: {count: 1}
  - until: {succeeded: 20}
