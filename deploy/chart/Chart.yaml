apiVersion: v2
name: feedlog
description: Records market-data feeds through Kafka into ScyllaDB or Cassandra
type: application
version: 0.1.0
appVersion: 0.1.0
# Ingest reads its ordinal from the pod-index label.
kubeVersion: ">=1.28.0-0"
