format: 1
name: consume-timeout-duplicates-slow-work
about: >
  A call that takes longer than the consume timeout is not stopped. Between one and two timeouts
  after it began, its message is sent back, and the work is done twice.
proves: [expiry-sweep]
needs: [expiry, consume_timeout]
expect: {diagnoses: [consume-timeout]}
topics: {reports: {queues: 1}}
consumer: {consume_timeout: 1m}
listener:
  - {attempt: 1, takes: 2m30s}
steps:
  - start: a
  - produce: {count: 1}
  - until: {succeeded: 0, count: 2, within: 4m}
