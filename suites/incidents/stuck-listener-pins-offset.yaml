format: 1
name: stuck-listener-pins-offset
about: >
  One call hangs. Later messages flow, the reported backlog grows, and a restart repeats them all.
proves: [offset-no-pass]
expect: {diagnoses: [stuck-listener]}
topics: {orders: {queues: 1}}
listener:
  - {messages: 2, attempt: 1, then: hang}
steps:
  - start: a
  - produce: {count: 30, every: 1s}
  - wait: 50s
  - kill: a
  - start: a
  - until: {succeeded: 3..30, count: 2}
