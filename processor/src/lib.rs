//! Consumes Kafka partitions and stores their rows in ScyllaDB or Cassandra.
