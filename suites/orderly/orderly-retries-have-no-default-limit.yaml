format: 1
name: orderly-retries-have-no-default-limit
about: >-
  With no limit set, an orderly message is retried past 16 times, until it succeeds.
proves: [orderly-max-retries]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
listener:
  - {messages: 0, attempt: 1..21, then: fail}
steps:
  - produce: {count: 2}
  - start: a
  - until: {succeeded: 0..2}
