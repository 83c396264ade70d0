# The whole system on one machine, recording the simulated exchange: `docker compose up` in this folder.
# Only this machine can reach the published ports, and nothing here asks for a password.
name: feedlog

x-feedlog: &feedlog
  image: feedlog
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the pipeline's limits.drain.
  stop_grace_period: 30s
  environment:
    KAFKA_BROKERS: kafka:9092
    CQL_NODES: scylla:9042
    EXCHANGE_URL: ws://exchange:9001
    FEEDLOG_ADMIN: 0.0.0.0:9464
  volumes:
    - &pipeline
      type: bind
      source: ${FEEDLOG_PIPELINE:-../examples/demo/feedlog.yaml}
      target: /etc/feedlog/feedlog.yaml
      read_only: true
      bind: { create_host_path: false }
  # The services wait for the servers by themselves. This orders the stop, so that they can drain.
  depends_on: [kafka, scylla, exchange]

services:
  kafka:
    image: ${FEEDLOG_KAFKA_IMAGE:-apache/kafka:4.4.0}
    restart: unless-stopped
    env_file: compose/kafka.env
    environment:
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
    volumes: [kafka:/var/lib/kafka/data]

  scylla:
    image: ${FEEDLOG_CQL_IMAGE:-scylladb/scylla:2026.1}
    restart: unless-stopped
    command: --smp 1 --memory 1G --overprovisioned 1 --developer-mode 1
    stop_grace_period: 1m
    volumes: [scylla:/var/lib/scylla]

  exchange:
    <<: *feedlog
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: feedlog simulate --listen 0.0.0.0:9001 --rate ${FEEDLOG_RATE:-1000}
    depends_on: []

  ingest:
    <<: *feedlog
    command: feedlog-ingest
    volumes: [*pipeline, spool:/var/lib/feedlog]

  processor:
    <<: *feedlog
    command: feedlog-processor
    deploy: { replicas: 2 }

  console:
    <<: *feedlog
    command: feedlog console --listen 0.0.0.0:7878 --auth none
    ports: ["127.0.0.1:7878:7878"]

  prometheus:
    image: ${FEEDLOG_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/feedlog/alerts.yaml:ro

  grafana:
    image: ${FEEDLOG_GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Visitors can look, and there is no administrator to log in as.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/feedlog/dashboards/feedlog.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/feedlog.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/feedlog.yaml:ro
      - ./monitoring/dashboard.json:/etc/feedlog/dashboards/feedlog.json:ro

volumes:
  kafka:
  scylla:
  spool:
