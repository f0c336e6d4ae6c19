format: 1
name: commit-passes-filtered-tail
about: >-
  The last messages of a queue have a tag that the group does not take. The commit reaches the end
  all the same.
proves: [offset-progress]
topics: {orders: {queues: 1}}
consumers:
  a: {subscribe: {orders: paid}}
steps:
  - produce: {count: 3, tag: paid}
  - start: a
  - until: {succeeded: 0..3}
  - produce: {count: 5, tag: draft}
  - until: {committed: 8}
