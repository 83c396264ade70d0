# Trades from Binance spot. Record them on this machine with `feedlog dev`.
# Binance accepts any stream name, so a mistyped symbol looks like a quiet one.
name: binance
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  binance:
    websocket:
      url: wss://stream.binance.com:9443/stream
      symbols: [<<symbol@aggTrade>>]  # 1,024 to a connection; for more, set `connections`
      subscribe: '{"method":"SUBSCRIBE","params":{symbols},"id":1}'
      refused: '"code":'
      renew: 23h                  # Binance cuts a connection after 24 hours
      idle_timeout: 3m            # there is no heartbeat; raise it if all your symbols are quiet
      reconnect: { min: 2s }
    key: data.s
#<book
  binance_book:
    websocket:
      url: wss://stream.binance.com:9443/stream
      symbols: [<<symbol@depth@100ms>>]
      subscribe: '{"method":"SUBSCRIBE","params":{symbols},"id":1}'
      refused: '"code":'
      renew: 23h
      reconnect: { min: 2s }
    key: data.s
#>

tables:
  trades:                         # one row for the fills of one order at one price
    feed: binance
    match: { data.e: aggTrade }
    columns:
      symbol: { from: data.s, type: text }
      time: { from: data.T, type: timestamp, unit: ms }
      trade_id: { from: data.a, type: bigint }
      buyer_is_maker: { from: data.m, type: boolean, store: false }
      side: { expr: "CASE buyer_is_maker WHEN true THEN 'sell' WHEN false THEN 'buy' END" }  # the taker's
      price: { from: data.p, type: decimal }
      size: { from: data.q, type: decimal }
    key: symbol
    time: time
    sequence: trade_id
    backfill:
      url: https://api.binance.com/api/v3/aggTrades?symbol={symbol}&fromId={first}&limit={count}
      page: 1000
      every: 200ms
      each: "*"
      columns:
        time: { from: T, unit: ms }
        trade_id: { from: a }
        buyer_is_maker: { from: m }
        price: { from: p }
        size: { from: q }
#<book

  book:                           # changes only: Binance gives snapshots over REST alone
    feed: binance_book
    match: { data.e: depthUpdate }
    each: [data.b, data.a]
    columns:
      symbol: { from: ^.s, type: text }
      time: { from: ^.E, type: timestamp, unit: ms }
      second: { expr: "date_trunc('second', time)" }
      first_id: { from: ^.U, type: bigint }
      last_id: { from: ^.u, type: bigint }
      side: { expr: "if($each = 'b', 'bid', 'ask')" }
      price: { from: "0", type: decimal }
      size: { from: "1", type: decimal }  # 0 removes the level
    key: symbol
    time: second                  # two connections can stamp one update a few milliseconds apart
    sequence: { first: first_id, last: last_id }
#>
