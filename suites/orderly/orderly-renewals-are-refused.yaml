format: 1
name: orderly-renewals-are-refused
about: >-
  Lock renewals fail for 70 seconds while messages keep coming. Calls stop when the lease runs
  out, and go on when it is renewed.
proves: [orderly-lock]
topics: {orders: {queues: 1}}
consumer: {orderly: true}
steps:
  - start: a
  - produce: {count: 40, every: 2s}
  - until: {succeeded: 0}
  - fault: {request: lock, times: always, do: {answer: 1}}
  - wait: 70s
  - heal
  - until: {succeeded: 0..40}
