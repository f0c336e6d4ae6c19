format: 1
name: start-time-cannot-be-found
about: >-
  The search for a start time is refused, lost and slow. The member does not guess, and asks
  again.
proves: [start-position]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, start_from: timestamp}
steps:
  - produce: {count: 5}
  - fault: {request: search_offset, do: {answer: 1}}
  - launch: a
  - until: {fired: 1}
  - fault: {request: search_offset, do: drop_request}
  - until: {fired: 1}
  - fault: {request: search_offset, do: {delay: 1s}}
  - until: {succeeded: 0..5}
