# Values for Kafka from Strimzi and ScyllaDB from its operator, both over TLS and in the release's namespace:
# a Kafka named `kafka` with a SCRAM listener on 9093, a KafkaUser named `feedlog`, and a ScyllaCluster named `scylla`.
# The Secret `feedlog-cql` is yours to make, for a role of the database.
partitions: 12

env:
  KAFKA_PASSWORD: { secretKeyRef: { name: feedlog, key: password } }
  CQL_PASSWORD: { secretKeyRef: { name: feedlog-cql, key: password } }

mounts:
  kafka-ca: { secret: { secretName: kafka-cluster-ca-cert } }
  scylla-ca: { configMap: { name: scylla-local-serving-ca } }
  scylla-client: { secret: { secretName: scylla-local-user-admin } }

ingest:
  spread: require

pipeline: |
  name: market
  kafka:
    brokers: kafka-kafka-bootstrap:9093
    tls: { ca: /mnt/kafka-ca/ca.crt }
    sasl: { mechanism: scram-sha-512, username: feedlog, password: "${KAFKA_PASSWORD}" }
  cql:
    nodes: scylla-client:9142
    tls:
      ca: /mnt/scylla-ca/ca-bundle.crt
      cert: /mnt/scylla-client/tls.crt
      key: /mnt/scylla-client/tls.key
    username: feedlog
    password: ${CQL_PASSWORD}

  feeds:
    coinbase:
      websocket:
        url: wss://ws-feed.exchange.coinbase.com
        subscribe: '{"type":"subscribe","product_ids":["BTC-USD"],"channels":["matches","heartbeat"]}'
      key: product_id
      legs: 2

  tables:
    trades:
      feed: coinbase
      match: { type: [match, last_match] }
      columns:
        symbol: { from: product_id, type: text }
        time: timestamp
        trade_id: bigint
        price: decimal
        size: decimal
      key: symbol
      time: time
      sequence: trade_id
