format: 1
name: flow-control
about: >
  With the default limits, pulls stop past 1,000 unfinished messages, at 101 MiB, and when two stuck
  messages are over 2,000 offsets apart. A reply holds at most 32 messages or 256 KiB. One stuck
  message alone does not stop the pull.
proves: [flow-count, flow-size, flow-span]
needs: [queue_max_messages, queue_max_size, max_span]
expect: {diagnoses: [flow-control, stuck-listener, span-misses-one-hang]}
topics: {many: {queues: 1}, large: {queues: 1}, sparse: {queues: 1}}
consumers:
  a: {group: counters, subscribe: {many: "*"}}
  b: {group: archivers, subscribe: {large: "*"}}
  c: {group: stragglers, subscribe: {sparse: "*"}}
listener:
  - {messages: [0..1204, 3300], attempt: 1, then: hang}
steps:
  - produce: {topic: many, count: 1100}
  - produce: {topic: large, count: 103, size: 1MiB}
  - produce: {topic: sparse, count: 2200}
  - start: a
  - start: b
  - start: c
  - until: {delivered: 3300}
  - wait: 40s
