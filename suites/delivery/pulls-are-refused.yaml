format: 1
name: pulls-are-refused
about: >-
  The broker answers pulls with an error, as busy, with no permission and with flow control. The
  same offset is asked for again.
proves: [delivery-pull-chain, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 40, every: 1s}
  - fault: {request: pull, topic: orders, times: 2, do: {answer: 1}}
  - until: {fired: 2}
  - fault: {request: pull, topic: orders, times: 2, do: {answer: 2}}
  - until: {fired: 2}
  - fault: {request: pull, topic: orders, times: 2, do: {answer: 16}}
  - until: {fired: 2}
  - fault: {request: pull, topic: orders, times: 2, do: {answer: 215}}
  - until: {fired: 2}
  - until: {succeeded: 0..40}
