format: 1
name: odd-messages-arrive-intact
about: >-
  Bodies that are tiny, large, compressed or not ASCII, and properties with awkward characters,
  reach the listener as they were sent.
proves: [delivery-intact]
topics: {orders: {queues: 1}}
steps:
  - produce: {size: 1B}
  - produce: {size: 1MiB}
  - produce: {size: 64KiB, compress: zlib}
  - produce: {body: "订单 № 7 ✓", tag: 已付款, keys: [订单-7], properties: {city: Zürich, 备注: 加急}}
  - produce: {keys: [a, b, c], properties: {query: "x=1&y=2; z", json: '{"a": [1, "\\"]}'}}
  - start: a
  - until: {succeeded: 0..5}
