format: 1
name: offset-query-gets-no-reply
about: >-
  A group returns to a backlog, and its offset query is lost. Silence does not mean that nothing
  is stored.
proves: [start-query-error]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {start_from: last}
steps:
  - start: a
  - until: {committed: 0}
  - produce: {count: 5}
  - until: {committed: 5}
  - stop: a
  - produce: {count: 5}
  - fault: {request: query_offset, topic: orders, do: drop_reply}
  - launch: a
  - until: {succeeded: 5..10}
