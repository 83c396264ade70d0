# Trades from Bybit spot. Record them on this machine with `feedlog dev`.
name: bybit
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  bybit:
    websocket:
      url: wss://stream.bybit.com/v5/public/spot
      symbols: [<<SYMBOL>>]
      subscribe: '{"op":"subscribe","args":["publicTrade.{symbol}"]}'
      refused: '"success":false'
      ping: { text: '{"op":"ping"}', interval: 10s }  # Bybit wants one every 20 seconds
      idle_timeout: 3m            # there is no heartbeat; raise it if all your symbols are quiet
      reconnect: { min: 1s }
    key: topic
    # Bybit's ids do not count up and it has no history, so what a disconnection misses is gone.
    # The defence is `legs: 2` and two ingest instances.

tables:
  trades:
    feed: bybit
    match: { topic: "publicTrade.*" }
    each: data
    columns:
      symbol: { from: s, type: text }
      time: { from: T, type: timestamp, unit: ms }
      trade_id: { from: i, type: text }
      taker: { from: S, type: text, store: false }
      side: { expr: lower(taker) }
      price: { from: p, type: decimal }
      size: { from: v, type: decimal }
    key: symbol
    time: time
    id: trade_id
