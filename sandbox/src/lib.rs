//! Real local Kafka and CQL servers, and a simulated exchange.
