# What the console is tested on: the simulated exchange, and two feeds to which the tests send what they like.
name: ${NAME}
kafka: { brokers: "${KAFKA_BROKERS}" }
cql: { nodes: "${CQL_NODES}" }

feeds:
  exchange:
    websocket: { url: "${EXCHANGE_URL}", subscribe: '{"op":"subscribe"}' }
    key: symbol
    partitions: 4
  broker:
    http: { listen: "${BROKER_PORT}" }
    key: account
    partitions: 2
  oms:
    tcp: { listen: "${OMS_PORT}", ack: true }
    key: account
    partitions: 2

tables:
  trades:
    feed: exchange
    match: { type: trade }
    columns:
      symbol: text
      time: { type: timestamp, unit: ns }
      trade_id: bigint
      price: decimal
      size: decimal
    key: symbol
    time: time
    sequence: trade_id
  fills:
    feed: broker
    columns:
      account: text
      time: timestamp
      fill_id: bigint
      price: decimal
    key: account
    time: time
    sequence: fill_id
  orders:
    feed: oms
    columns:
      account: text
      time: timestamp
      quantity: bigint
    key: account
    time: time
