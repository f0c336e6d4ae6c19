format: 1
name: broker-sends-short-replies
about: >-
  The broker puts at most 5 messages in a reply. Each pull goes on where the last reply ended.
proves: [delivery-pull-chain]
topics: {orders: {queues: 1}}
broker: {reply_max_messages: 5}
steps:
  - produce: {count: 70}
  - start: a
  - until: {succeeded: 0..70}
