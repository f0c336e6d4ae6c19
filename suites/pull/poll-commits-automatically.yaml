format: 1
name: poll-commits-automatically
about: Polls return a backlog in order, though replies are short, and commits follow by themselves.
proves: [poll-no-gap, poll-commit-no-pass, poll-commit-progress]
topics: {orders: {queues: 2}}
broker: {reply_max_messages: 4}
consumer: {style: pull, pull_batch_size: 10}
steps:
  - produce: {count: 60}
  - start: a
  - until: {committed: 30}
