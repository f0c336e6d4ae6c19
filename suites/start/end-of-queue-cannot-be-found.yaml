format: 1
name: end-of-queue-cannot-be-found
about: >-
  The request for a queue's end is refused, lost and slow. The member does not guess, and asks
  again.
proves: [start-position]
needs: [start_from]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting, start_from: last}
steps:
  - produce: {count: 5}
  - fault: {request: max_offset, do: {answer: 1}}
  - launch: a
  - until: {fired: 1}
  - fault: {request: max_offset, do: drop_request}
  - until: {fired: 1}
  - fault: {request: max_offset, do: {delay: 1s}}
  - until: {pulling: 1}
  - produce: {count: 3}
  - until: {succeeded: 5..8}
