format: 1
name: hung-listener
about: >
  Twenty listener calls hang, with the default consume timeout of 15 minutes. Nothing stops them.
  After 15 to 30 minutes a sweep sends 16 messages back at delay level 3, and the next sweep the
  other 4. An orderly listener that hangs beside them is never swept.
proves: [expiry-sweep, expiry-bound]
needs: [expiry, threads]
expect: {diagnoses: [consume-timeout, orderly-never-expires]}
topics: {orders: {queues: 1}, ledger: {queues: 1}}
consumer: {threads: 32}
consumers:
  a: {subscribe: {orders: "*"}}
  b: {group: bookkeepers, subscribe: {ledger: "*"}, settings: {orderly: true}}
listener:
  - {messages: 0..21, attempt: 1, then: hang}
steps:
  - produce: {topic: orders, count: 20}
  - produce: {topic: ledger, count: 2}
  - start: a
  - start: b
  - until: {succeeded: 0..20, within: consume_timeout * 3 + 2m}
