//! Metrics of `feedlog-ingest`.

super::metrics! {
    /// Messages received from a feed.
    RECEIVED: IntCounterVec "feedlog_ingest_received_messages_total" ["feed"];
    /// Messages that Kafka confirmed.
    APPENDED: IntCounterVec "feedlog_ingest_appended_messages_total" ["feed"];
}
