format: 1
name: mixed-processes-hold-more-than-a-consumer
about: >-
  One process has two members of the group, and each of the others a producer beside its member.
  One producer is shut down, which its neighbour must not notice. Then the pair is killed.
proves: [rebalance-allocation, rebalance-client-id, timer-heartbeat]
topics: {orders: {queues: 8}}
consumers:
  a: {process: app, instance: first}
  a2: {process: app, instance: second}
  b: {settings: {producer: leaves}}
  c: {settings: {producer: stays}}
steps:
  - start: a
  - start: a2
  - start: b
  - start: c
  - wait: 1m
  - produce: {count: 8}
  - until: {succeeded: 0..8}
  - wait: 15s
  - kill: a
  - restart_in_process: c
  - wait: 1m
  - produce: {count: 8}
  - until: {succeeded: 8..16}
expect: {duplicates: 0}
