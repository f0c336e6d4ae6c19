format: 1
name: name-server-gives-stale-routes
about: >-
  The name server repeats an old route while the topic grows. The new queue is read once the route
  is fresh.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - stale_routes: name-server-1
  - resize: {queues: 2}
  - produce: {count: 6}
  - wait: 45s
  - heal
  - until: {succeeded: 0..6}
