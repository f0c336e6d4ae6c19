format: 1
name: many-replies-wait-for-one-thread
about: >-
  Eighty replies of one message each pile up behind a hung call. All are delivered once it ends.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {reply_max_messages: 1}
consumer: {threads: 1}
listener:
  - {messages: 0, attempt: 1, then: hang}
steps:
  - produce: {count: 80}
  - start: a
  - until: {received: 80, within: 20s}
  - release: {}
  - until: {succeeded: 0..80}
