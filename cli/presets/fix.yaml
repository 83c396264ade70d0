# Trades from a FIX market-data session. Fill in what your venue gave you, then try `feedlog dev`.
name: fix
kafka: { brokers: "${KAFKA_BROKERS:-localhost:9092}" }
cql: { nodes: "${CQL_NODES:-localhost:9042}" }

feeds:
  venue:
    fix:
      connect: "${FIX_ADDRESS:-localhost:9878}"
      version: FIX.4.4
      sender: "${FIX_SENDER:-CLIENT}"
      target: "${FIX_TARGET:-VENUE}"
      symbols: [<<Symbol>>]
      # tls: true
      # logon: { 553: "${FIX_USER}", 554: "${FIX_PASSWORD}" }
    key: "55"

tables:
  trades:
    feed: venue
    match: { 35: [W, X] }         # leave out W if your venue's snapshots repeat the last trade
    each: "268"
    columns:
      symbol: { expr: "coalesce(entry_symbol, message_symbol)" }
      time: { expr: "coalesce(day + clock, sent)" }
      trade_id: { expr: "coalesce(venue_trade_id, entry_id)" }
      side: { expr: "CASE aggressor WHEN '1' THEN 'buy' WHEN '2' THEN 'sell' END" }  # the taker's
      price: { from: "270", type: decimal }
      size: { from: "271", type: decimal }
      entry_type: { from: "269", store: false }
      action: { from: "279", default: "0", store: false }
      entry_symbol: { from: "55", store: false }
      message_symbol: { from: $.55, store: false }
      day: { from: "272", type: date, store: false }
      clock: { from: "273", type: time, store: false }
      sent: { from: $.52, type: timestamp, store: false }
      venue_trade_id: { from: "1003", store: false }
      entry_id: { from: "278", store: false }
      aggressor: { from: "2446", store: false }  # AggressorSide; many venues have a tag of their own
    where: entry_type = '2' AND action = '0'  # new trades
    key: symbol
    time: time
