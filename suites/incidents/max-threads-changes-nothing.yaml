format: 1
name: max-threads-changes-nothing
about: >
  The maximum thread count is raised to 64 to clear a backlog. Two calls run at a time all the same.
needs: [threads, max_threads]
expect: {diagnoses: [max-threads-unused]}
topics: {orders: {queues: 1}}
consumer: {consumeThreadMin: 2, consumeThreadMax: 64}
listener:
  - {takes: 5s}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 0..12}
