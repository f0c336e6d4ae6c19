format: 1
name: app-gets-everything-again
about: >-
  An operator rewinds the group, so a new process is given every message a second time. None may take
  effect twice.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - produce: {count: 20}
  - until: {committed: 5}
  - wait: 1s
  - stop: a
  - reset_offset: {to: first}
  - start: a
  - until: {delivered: 0..20, count: 2}
