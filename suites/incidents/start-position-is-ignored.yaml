format: 1
name: start-position-is-ignored
about: >
  A group is redeployed with "from the last offset" to get rid of its backlog. It has a stored
  offset, so it reads the backlog anyway.
proves: [start-position]
needs: [start_from]
expect: {diagnoses: [stored-offset-wins]}
topics: {orders: {queues: 1}}
consumers:
  old: {}
  new: {settings: {start_from: last}}
steps:
  - produce: {count: 5}
  - start: old
  - until: {committed: 5}
  - stop: old
  - produce: {count: 10}
  - start: new
