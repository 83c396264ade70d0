//! Appends feeds to Kafka and then acknowledges them.
