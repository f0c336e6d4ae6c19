format: 1
name: members-share-an-instance-name
about: >
  Two members have one instance name, so both read the same queue and both fail the same message.
  Its retry copies double every round.
needs: [max_retries]
expect: {diagnoses: [retries-multiply]}
topics: {orders: {queues: 1}}
broker: {delay_levels: 1s}
consumer: {max_retries: 3}
consumers:
  a: {instance: shop}
  b: {instance: shop}
listener:
  - {then: fail}
steps:
  - start: a
  - start: b
  - wait: 40s
  - produce: {count: 1}
  - wait: 30s
