format: 1
name: orderly-consumer-stops-during-call
about: >-
  A consumer stops while a call runs on one of its two queues. That queue must not be unlocked
  under the call.
proves: [orderly-handover]
topics: {orders: {queues: 2}}
consumer: {orderly: true}
listener:
  - {messages: 2, attempt: 1, then: hang}
steps:
  - produce: {count: 6}
  - start: a
  - until: {delivered: [2, 5]}
  - wait: 2s
  - stop: a
  - launch: b
  - until: {succeeded: 0..6}
