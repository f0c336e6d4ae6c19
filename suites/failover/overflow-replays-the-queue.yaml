format: 1
name: overflow-replays-the-queue
about: >-
  A master loses its last record, so the queue ends one short of the group's offset. A broker before
  4.9.4 then moves that offset to 0, and everything comes again. After apache/rocketmq 2181.
proves: [offset-moved, delivery-at-least-once]
expect: {diagnoses: [mass-repeat]}
topics: {orders: {queues: 1}}
broker: {overflow_rewinds: true}
steps:
  - start: a
  - produce: {count: 30}
  - until: {committed: 30}
  - lose_tail: {records: 1}
  - start_server: broker-a
  - until: {succeeded: 0..29, count: 2, within: 4m}
