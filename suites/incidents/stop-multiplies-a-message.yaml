format: 1
name: stop-multiplies-a-message
about: >
  A graceful stop leaves a running call behind. A client that interrupts it and still sends its
  failure back does so after the last commit, so the next start gets both the original and the copy.
  That is legal, and the diagnosis `shutdown-duplicates` names it where it happens.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
listener:
  - {messages: 0, attempt: 1, then: hang, when_interrupted: fail}
steps:
  - produce: {count: 1}
  - start: a
  - until: {delivered: 0}
  - fault: {request: unregister, do: {delay_reply: 2s}}
  - stop: a
  - start: a
  - wait: 20s
