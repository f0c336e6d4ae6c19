format: 1
name: route-refreshes-go-wrong
about: >-
  Route refreshes are refused, lost and slow in turn. The timer lives on, and finds a new queue
  afterwards.
proves: [timer-route, delivery-at-least-once]
topics: {orders: {queues: 1}}
steps:
  - start: a
  - fault: {request: route, topic: orders, do: {answer: 1}}
  - until: {fired: 1}
  - fault: {request: route, topic: orders, do: drop_request}
  - until: {fired: 1}
  - fault: {request: route, topic: orders, do: {delay: 2s}}
  - until: {fired: 1}
  - resize: {queues: 2}
  - produce: {count: 4}
  - until: {succeeded: 0..4}
