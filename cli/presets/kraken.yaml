# Trades from Kraken spot. Record them on this machine with `feedlog dev`.
name: kraken
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  kraken:
    websocket:
      url: wss://ws.kraken.com/v2
      symbols: [<<SYMBOL>>]
      # Kraken has no history by id. The snapshot of recent trades closes the gap of a short disconnection.
      subscribe: '{"method":"subscribe","params":{"channel":"trade","symbol":{symbols},"snapshot":true}}'
      refused: '"success":false'
      idle_timeout: 15s           # heartbeats come every idle second
      reconnect: { min: 5s }      # about 150 connections in 10 minutes earn a ban
    key: data.0.symbol

tables:
  trades:
    feed: kraken
    match: { channel: trade }
    each: data
    columns:
      symbol: text
      time: { from: timestamp, type: timestamp }
      trade_id: bigint
      side: text                  # the taker's
      price: decimal
      size: { from: qty, type: decimal }
    key: symbol
    time: time
    sequence: trade_id
