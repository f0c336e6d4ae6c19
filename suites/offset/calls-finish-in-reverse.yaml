format: 1
name: calls-finish-in-reverse
about: >-
  Later messages finish first, over several commits. The offset only rises, and never passes a
  running call.
proves: [offset-no-pass, offset-monotonic, offset-channels]
topics: {orders: {queues: 1}}
listener:
  - {messages: 5, takes: 30s}
  - {messages: 6, takes: 20s}
  - {messages: 7, takes: 10s}
steps:
  - produce: {count: 10}
  - start: a
  - produce: {count: 20, every: 2s}
  - until: {committed: 30}
  - wait: 20s
