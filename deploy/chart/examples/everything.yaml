# Every optional part of the chart, around a pipeline that listens.
partitions: 24

env:
  KAFKA_BROKERS: kafka-0.kafka:9092,kafka-1.kafka:9092
  CQL_NODES: scylla-client:9042
  SENDER_TOKEN: { secretKeyRef: { name: tokens, key: sender } }

ingest:
  replicas: 3
  onChange: reload
  priorityClassName: capture
  service: { type: LoadBalancer }
  spool: { size: 60Gi, storageClass: fast }

processor:
  autoscaling: { enabled: true, lagPerReplica: 1000000, authentication: kafka }
  nodeSelector: { pool: compute }

console:
  enabled: true
  token: { name: tokens, key: console }

monitoring:
  podMonitor: { enabled: true, labels: { release: prometheus } }
  prometheusRule: { enabled: true, labels: { release: prometheus } }
  dashboard: { enabled: true }

networkPolicy:
  enabled: true
  senders:
    - ipBlock: { cidr: 192.0.2.0/24 }
  scrapers:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
  egress:
    - to: [{ podSelector: {} }]
      ports: [{ port: 9092 }, { port: 9042 }, { port: 19042 }]

pipeline: |
  name: desk
  kafka: { brokers: "${KAFKA_BROKERS}" }
  cql: { nodes: "${CQL_NODES}" }
  limits: { drain: 1m 30s }
  spool: { max_size: 50GiB }

  feeds:
    fills:
      http: { listen: "0.0.0.0:8080", token: "${SENDER_TOKEN}" }
      key: account
    audit:                        # kept in Kafka only
      tcp: { listen: "0.0.0.0:9000", token: "${SENDER_TOKEN}", ack: true }
    clearing:
      kafka: { topic: clearing.fills }

  tables:
    fills:
      inputs: [{ feed: fills }, { feed: clearing }]
      columns:
        account: text
        time: timestamp
        fill_id: text
        fee: { type: decimal, default: 0.10 }
      key: account
      time: time
      id: fill_id
