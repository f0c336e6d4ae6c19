format: 1
name: broadcast-not-online
about: >
  The console's message track beside what really happened. A live broadcasting group that consumed
  everything is NOT_ONLINE by the 4.x rule, and so is a group that finished and stopped. A dead
  letter is CONSUMED, and another tag is CONSUMED_BUT_FILTERED. Nobody reads the last message, which
  is NOT_CONSUME_YET.
proves: [broadcast-all-queues]
needs: [max_retries]
expect: {diagnoses: [broadcast-not-online, unread-queues]}
topics: {orders: {queues: 2, read_queues: 1}}
consumers:
  a: {group: caches, settings: {mode: broadcasting}}
  b: {group: billing, subscribe: {orders: paid}, settings: {max_retries: 0}}
  c: {group: nightly}
listener:
  - {messages: 1, consumer: b, then: fail}
steps:
  - produce: {queue: 0, count: 2, tag: paid}
  - produce: {queue: 0, tag: shipped}
  - produce: {queue: 1, tag: paid}
  - start: a
  - start: b
  - start: c
  - until: {succeeded: 0..3, consumer: c}
  - wait: 5s
  - stop: c
