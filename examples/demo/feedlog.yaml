# Records the simulated exchange. `feedlog dev` runs this when there is no pipeline file.
# To run the parts yourself: `feedlog sandbox`, `feedlog simulate`, `feedlog-ingest`, `feedlog-processor`.
name: demo
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  exchange:
    websocket:
      url: "${EXCHANGE_URL:-ws://127.0.0.1:9001}"
      subscribe: '{"op":"subscribe"}'
    key: symbol
    partitions: 4

tables:
  trades:
    feed: exchange
    match: { type: trade }
    columns:
      symbol: text
      time: { type: timestamp, unit: ns }
      trade_id: bigint
      side: text
      price: decimal
      size: decimal
      notional: { expr: price * size }
    key: symbol
    time: time
    sequence: trade_id
