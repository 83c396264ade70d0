# Trades from Coinbase Exchange. Record them on this machine with `feedlog dev`.
name: coinbase
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  coinbase:
    websocket:
      url: wss://ws-feed.exchange.coinbase.com
      symbols: [<<SYMBOL>>]
      subscribe: '{"type":"subscribe","product_ids":{symbols},"channels":["matches","heartbeat"]}'
      refused: '"type":"error"'
      idle_timeout: 15s           # heartbeats come every second
      reconnect: { min: 250ms }
    key: product_id

tables:
  trades:
    feed: coinbase
    match: { type: [match, last_match] }
    columns:
      symbol: { from: product_id, type: text }
      time: timestamp
      trade_id: bigint
      maker_side: { from: side, type: text, store: false }
      side: { expr: "CASE maker_side WHEN 'buy' THEN 'sell' WHEN 'sell' THEN 'buy' END" }  # the taker's
      price: decimal
      size: decimal
    key: symbol
    time: time
    sequence: trade_id            # not Coinbase's `sequence`, which counts book events
    backfill:                     # Coinbase's `after` means older
      url: https://api.exchange.coinbase.com/products/{symbol}/trades?after={before}&limit={count}
      page: 1000
      every: 200ms
      each: "*"
