name: ledger

feeds:
  fills:                 # the program's source wraps this beacon
    beacon:
      every: 10ms
      count: 50
      seed: 1
      fields:
        price: { random: decimal, min: 90, max: 110 }
        size: { random: bigint, min: 1, max: 9 }

tables:
  fills:
    feed: fills
    columns: { fill: bigint, price: decimal, size: bigint, cost: { expr: price * size } }
    key: fill
    step: post           # stores only what the step emits
  postings:
    columns: { fill: bigint, account: text, amount: decimal }
    key: fill
    file: "-"
