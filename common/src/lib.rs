//! What both services need: Kafka settings and topics, metrics, health and shutdown.
