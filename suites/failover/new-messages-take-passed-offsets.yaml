format: 1
name: new-messages-take-passed-offsets
about: >-
  The master loses its last ten records, and producers refill their offsets before the consumer has
  found the new master. No client can know of those ten, and it owes all that follow.
proves: [delivery-at-least-once]
expect: {diagnoses: [offset-beyond-end]}
topics: {orders: {queues: 1}}
broker: {slaves: 1}
steps:
  - start: a
  - produce: {count: 50}
  - until: {committed: 50}
  - pause: a
  - lose_tail: {records: 10}
  - promote: broker-a-slave
  - produce: {count: 20}
  - unpause: a
  - until: {succeeded: 60..70}
