format: 1
name: offsets-outgrow-32-bits
about: >-
  A queue's offsets pass 2 to the 32nd while a call hangs below that. The commit waits for it, and the
  next run of the consumer reads on from the right place.
proves: [offset-no-pass, offset-progress, start-position]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s, first_offset: 4294967290}
listener:
  - {messages: 3, attempt: 1, then: hang}
  - {messages: 8, attempt: 1, then: fail}
steps:
  - produce: {count: 12}
  - start: a
  - until: {succeeded: 4..12}
  - wait: 15s
  - release: {}
  - wait: 15s
  - restart: a
  - produce: {count: 2}
  - until: {succeeded: 0..14}
