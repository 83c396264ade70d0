feeds:
  history: { file: trades.csv, format: csv, csv: { decimal_comma: true }, key: symbol, partitions: 1 }
  books: { key: s, partitions: 1 }
tables:
  trades:
    feed: history
    columns:
      symbol: text
      time: timestamp
      n: bigint
      price: decimal
      ratio: double
      is_buy: boolean
      settles: date
      clock: time
      order_id: uuid
      tag: { type: blob, format: hex }
    key: symbol
    time: time
    sequence: n
  levels:
    feed: books
    each: [bids, asks]
    columns:
      symbol: { from: $.s }
      time: { from: $.t, type: timestamp, unit: ns }
      price: { from: 0, type: decimal }
      size: { from: 1, type: bigint }
    key: symbol
    time: time
