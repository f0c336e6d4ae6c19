format: 1
name: span-limit-misses-one-hang
about: >
  The span limit is 100, and one message hangs. The span between unfinished messages is then 0, so
  the consumer runs 1,000 offsets ahead of its commit.
needs: [max_span]
expect: {diagnoses: [span-misses-one-hang]}
topics: {orders: {queues: 1}}
consumer: {max_span: 100}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 1000}
  - start: a
  - until: {succeeded: 1..1000}
  - wait: 40s
