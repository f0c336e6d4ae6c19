format: 1
name: member-flaps-during-long-poll
about: >-
  A member joins and leaves several times within one long poll of the other, which gets a notice
  from both brokers each time. The one that stays reads every queue in the end.
proves: [delivery-at-least-once]
topics: {orders: {queues: 1}}
broker: {brokers: 2}
steps:
  - start: a
  - start: b
  - restart_in_process: b
  - restart_in_process: b
  - restart_in_process: b
  - stop: b
  - produce: {count: 4}
  - until: {succeeded: 0..4}
