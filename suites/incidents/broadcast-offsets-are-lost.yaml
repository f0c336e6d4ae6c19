format: 1
name: broadcast-offsets-are-lost
about: >
  Two broadcasting members come back without their offsets: one under a new client id, one on a
  fresh disk. The first starts from the end and never gets what came meanwhile. The second starts
  from the beginning and repeats everything.
needs: [start_from]
expect: {diagnoses: [offsets-lost, broadcast-replayed]}
topics: {prices: {queues: 1}}
consumer: {mode: broadcasting}
consumers:
  a: {settings: {start_from: last}}
  b: {settings: {start_from: first}}
steps:
  - start: a
  - start: b
  - produce: {count: 5}
  - until: {succeeded: 0..5, count: 2}
  - wait: 5s
  - stop: a
  - stop: b
  - produce: {count: 5}
  - new_identity: a
  - damage_offsets: {consumer: b, how: wiped}
  - start: a
  - start: b
  - produce: {count: 5}
