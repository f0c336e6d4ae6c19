format: 1
name: offsets-folder-is-wiped
about: >-
  A member returns on a fresh disk, and then under another name. Each time its start position
  applies, and it reads everything again.
proves: [start-position, broadcast-all-queues]
topics: {orders: {queues: 1}}
consumer: {mode: broadcasting}
steps:
  - produce: {count: 5}
  - start: a
  - until: {succeeded: 0..5}
  - stop: a
  - damage_offsets: {consumer: a, how: wiped}
  - start: a
  - until: {succeeded: 0..5, count: 2}
  - new_identity: a
  - restart: a
  - until: {succeeded: 0..5, count: 3}
