feeds: { trades: { file: trades.jsonl } }
tables:
  trades:
    feed: trades
    columns:
      trade_id: bigint
      product_id: text
      side: text
      price: { type: decimal, scale: 8 }
      size: { type: decimal, scale: 8 }
      time: timestamp
    file: feedlog.parquet
