format: 1
name: commits-are-lost
about: >-
  Commits are lost, refused and then cut off. A later one makes up for them.
proves: [offset-progress, offset-no-pass]
topics: {orders: {queues: 1}}
steps:
  - produce: {count: 5}
  - start: a
  - fault: {request: commit, times: 2, do: drop_request}
  - until: {fired: 2}
  - produce: {count: 5}
  - fault: {request: commit, times: 2, do: {answer: 1}}
  - until: {fired: 2}
  - produce: {count: 5}
  - fault: {request: commit, do: cut}
  - until: {fired: 1}
  - until: {committed: 15}
