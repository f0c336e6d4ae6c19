format: 1
name: pulls-stop-at-span-limit
about: >-
  Two calls hang 60 offsets apart, with a span limit of 50. Pulls stop until the first one ends.
proves: [flow-span]
needs: [max_span]
topics: {orders: {queues: 1}}
consumer: {max_span: 50}
listener:
  - {messages: [0, 60], attempt: 1, then: hang}
steps:
  - produce: {count: 200}
  - start: a
  - until: {delivered: 60}
  - wait: 15s
  - release: {messages: 0}
  - until: {succeeded: 61..200}
