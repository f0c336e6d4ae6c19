format: 1
name: app-is-stopped-gracefully
about: The process is told to stop under light traffic, and the next one takes over.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 24, every: 100ms}
  - until: {delivered: 15}
  - restart: a
  - produce: {count: 20}
