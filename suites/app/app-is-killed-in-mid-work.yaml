format: 1
name: app-is-killed-in-mid-work
about: >-
  Twice, a burst arrives and the process is killed as soon as it has acknowledged a part of it. What
  it acknowledged must be durable by then, and the rest is delivered again.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - produce: {count: 4}
  - until: {succeeded: 0..4}
  - hold: a
  - produce: {count: 30}
  - heal
  - until: {committed: 12}
  - kill: a
  - start: a
  - until: {succeeded: 0..34}
  - hold: a
  - produce: {count: 30}
  - heal
  - until: {committed: 42}
  - kill: a
  - start: a
  - produce: {count: 20}
