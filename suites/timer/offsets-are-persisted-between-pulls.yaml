format: 1
name: offsets-are-persisted-between-pulls
about: >-
  Calls end while the next pull is already waiting at the broker. The timer commits them.
proves: [timer-persist, offset-channels]
topics: {orders: {queues: 1}}
listener:
  - {takes: 2s}
steps:
  - start: a
  - produce: {count: 4, every: 12s}
  - wait: 1m
