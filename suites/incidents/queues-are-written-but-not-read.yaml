format: 1
name: queues-are-written-but-not-read
about: >
  A topic has four write queues and two read queues. Half of its messages reach no consumer, and
  the group shows no backlog.
expect: {diagnoses: [unread-queues]}
topics: {orders: {queues: 4, read_queues: 2}}
steps:
  - start: a
  - produce: {count: 8}
