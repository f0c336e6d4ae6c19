format: 1
name: mixed-successor-resumes-at-offset
about: >-
  Each member in turn reads alone and stops. The next begins exactly where it left off, whatever its
  own start position says.
proves: [start-position, offset-shutdown]
topics: {orders: {queues: 2}}
consumers:
  a: {}
  b: {settings: {start_from: last}}
  c: {settings: {start_from: last}}
steps:
  - produce: {count: 6}
  - start: a
  - until: {succeeded: 0..6}
  - wait: 2s
  - stop: a
  - produce: {count: 6}
  - start: b
  - until: {succeeded: 6..12}
  - wait: 2s
  - stop: b
  - produce: {count: 6}
  - start: c
  - until: {succeeded: 12..18}
expect: {duplicates: 0}
