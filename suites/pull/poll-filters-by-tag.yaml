format: 1
name: poll-filters-by-tag
about: Polls return only the subscribed tag, whole, and commits pass the rest.
proves: [poll-no-gap, poll-commit-progress, delivery-intact]
topics: {orders: {queues: 1}}
consumer: {style: pull}
consumers: {a: {subscribe: {orders: paid}}}
steps:
  - produce: {count: 3, tag: paid, size: 8KiB, compress: zlib}
  - produce: {count: 20, tag: draft}
  - produce: {count: 3, tag: paid, keys: [k]}
  - start: a
  - until: {committed: 26}
