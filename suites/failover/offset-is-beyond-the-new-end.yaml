format: 1
name: offset-is-beyond-the-new-end
about: >-
  The consumer has read what a lagging slave has not copied when that slave takes over. It must go
  back to the new end, and read the messages that then take the old offsets.
proves: [delivery-at-least-once, offset-moved, offset-no-pass]
topics: {orders: {queues: 1}}
broker: {slaves: 1}
steps:
  - start: a
  - produce: {count: 40}
  - link: {between: [broker-a, broker-a-slave], do: {delay: 1m}}
  - produce: {count: 10}
  - until: {committed: 50}
  - kill_server: broker-a
  - promote: broker-a-slave
  - wait: 4m
  - produce: {count: 20}
  - until: {succeeded: 50..70}
