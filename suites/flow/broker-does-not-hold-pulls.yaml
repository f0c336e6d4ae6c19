format: 1
name: broker-does-not-hold-pulls
about: >-
  With long polling off, an idle pull returns within seconds, and the next one follows.
proves: [delivery-pull-chain, offset-progress]
topics: {orders: {queues: 1}}
broker: {long_polling: false}
steps:
  - start: a
  - produce: {count: 4, every: 4s}
  - until: {committed: 4}
