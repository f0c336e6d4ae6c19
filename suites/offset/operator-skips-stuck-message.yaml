format: 1
name: operator-skips-stuck-message
about: >-
  An operator resets the group to the end, past a call that hangs. New messages flow.
proves: [offset-moved]
topics: {orders: {queues: 1}}
listener:
  - {messages: 2, attempt: 1, then: hang}
steps:
  - produce: {count: 10}
  - start: a
  - until: {committed: 2}
  - wait: 10s
  - reset_offset: {to: last}
  - wait: 45s
  - produce: {count: 5}
  - until: {succeeded: 10..15}
