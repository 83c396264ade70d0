# Trades from OKX. Record them on this machine with `feedlog dev`.
name: okx
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  okx:
    websocket:
      url: wss://ws.okx.com:8443/ws/v5/business
      symbols: [<<SYMBOL>>]
      # Not the `trades` channel, which merges fills and so skips ids.
      subscribe: '{"op":"subscribe","args":[{"channel":"trades-all","instId":"{symbol}"}]}'
      refused: '"event":"error"'
      ping: { text: ping, interval: 10s }  # OKX closes after 30 silent seconds
      idle_timeout: 3m            # there is no heartbeat; raise it if all your symbols are quiet
      reconnect: { min: 1s }
    key: arg.instId
    ignore: pong
#<book
  okx_book:
    websocket:
      url: wss://ws.okx.com:8443/ws/v5/public
      symbols: [<<SYMBOL>>]
      subscribe: '{"op":"subscribe","args":[{"channel":"books","instId":"{symbol}"}]}'
      refused: '"event":"error"'
      ping: { text: ping, interval: 10s }
      idle_timeout: 3m
      reconnect: { min: 1s }
    key: arg.instId
    ignore: pong
#>

tables:
  trades:
    feed: okx
    match: { arg.channel: "trades*" }
    each: data
    columns:
      symbol: { from: instId, type: text }
      time: { from: ts, type: timestamp, unit: ms }
      trade_id: { from: tradeId, type: bigint }
      side: text                  # the taker's
      price: { from: px, type: decimal }
      size: { from: sz, type: decimal }  # in contracts, for a derivative
    key: symbol
    time: time
    sequence: trade_id
    backfill:                     # OKX's `after` means older
      url: https://www.okx.com/api/v5/market/history-trades?instId={symbol}&type=1&after={before}&limit={count}
      page: 100
      every: 200ms
      each: data
#<book

  book:
    feed: okx_book
    match: { arg.channel: books }
    each: [data.*.bids, data.*.asks]
    columns:
      symbol: { from: $.arg.instId, type: text }
      time: { from: ^.ts, type: timestamp, unit: ms }
      action: { from: $.action, type: text }  # a `snapshot` replaces the book, an `update` changes it
      prev_id: { from: ^.prevSeqId, type: bigint }
      last_id: { from: ^.seqId, type: bigint }
      side: { expr: "if($each = 'bids', 'bid', 'ask')" }
      price: { from: "0", type: decimal }
      size: { from: "1", type: decimal }  # 0 removes the level
    key: symbol
    time: time
    id: [last_id, action, side, price]  # a snapshot shares its number with the update before it
    sequence: { prev: prev_id, last: last_id }
    on_gap: reconnect             # for a fresh snapshot
#>
