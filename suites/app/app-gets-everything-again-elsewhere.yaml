format: 1
name: app-gets-everything-again-elsewhere
about: >-
  Two instances share the messages. One leaves and the group is rewound, so the other is given what
  its neighbour did while both were running. What it remembers by itself does not protect it.
proves: [delivery-at-least-once]
topics: {orders: {queues: 4}}
steps:
  - start: a
  - start: b
  - wait: 2s
  - produce: {count: 20}
  - until: {committed: 5}
  - wait: 1s
  - stop: b
  - wait: 1s
  - reset_offset: {to: first}
  - until: {delivered: 0..20, count: 2}
