format: 1
name: consumer-starts-before-its-topic
about: >
  A consumer starts from the last offset before its topic exists. By the time that it has found the
  topic, the first message is behind it. (While that message is in the broker's memory, a clustering
  group is told to start at 0; here it is not.)
needs: [start_from]
expect: {diagnoses: [late-start]}
topics: {orders: {queues: 1, exists: false}}
broker: {generation: 4.x, cold_reads: true}
consumer: {start_from: last}
steps:
  - launch: a
  - wait: 10s
  - create_topic: orders
  - produce: {count: 1}
  - until: {pulling: 1}
  - produce: {count: 1}
