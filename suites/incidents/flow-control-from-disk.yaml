format: 1
name: flow-control-from-disk
about: >
  A backlog that has left the page cache comes in replies of at most 8 messages or 64 KiB, so the
  client passes its limit by less, and catches up more slowly.
proves: [flow-count]
needs: [queue_max_messages]
expect: {diagnoses: [flow-control]}
topics: {orders: {queues: 1}}
broker: {cold_reads: true}
consumer: {queue_max_messages: 20}
listener:
  - {messages: 0..40, attempt: 1, then: hang}
steps:
  - produce: {count: 16}
  - produce: {count: 24, size: 20KiB}
  - start: a
  - wait: 30s
