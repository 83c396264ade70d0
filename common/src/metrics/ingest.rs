//! Metrics of `feedlog-ingest`.

super::metrics! {
    /// Messages received from a feed.
    RECEIVED: IntCounterVec "feedlog_ingest_received_messages_total" ["feed"];
    /// Messages that Kafka confirmed.
    APPENDED: IntCounterVec "feedlog_ingest_appended_messages_total" ["feed"];
    /// Messages of which only a refusal record was kept.
    REFUSED: IntCounterVec "feedlog_ingest_refused_messages_total" ["feed"];
    /// Requests and connections that were turned away and told why.
    REJECTED: IntCounterVec "feedlog_ingest_rejected_requests_total" ["feed"];
    /// When the last message was received, in seconds since 1970.
    LAST_RECEIVED: GaugeVec "feedlog_ingest_last_received_timestamp_seconds" ["feed"];
    /// Time from receiving messages to Kafka's confirmation, per chunk.
    APPEND_TIME: HistogramVec "feedlog_ingest_append_duration_seconds" ["feed"];
    /// Open WebSocket and TCP connections.
    CONNECTIONS: IntGaugeVec "feedlog_ingest_open_connections" ["feed"];
    /// Lost connections, failed attempts to connect and failed rounds. Each is tried again.
    FAILURES: IntCounterVec "feedlog_ingest_feed_failures_total" ["feed"];
    /// Memory held by messages that are received and not yet appended.
    QUEUED: IntGaugeVec "feedlog_ingest_queued_bytes" ["feed"];
    /// How long Kafka has confirmed nothing while messages wait.
    STALL: GaugeVec "feedlog_ingest_stall_seconds" ["feed"];
    /// Producers replaced after an error.
    REBUILDS: IntCounterVec "feedlog_ingest_producer_rebuilds_total" ["feed"];
    /// Disk used by the spool.
    SPOOL: IntGaugeVec "feedlog_ingest_spool_bytes" ["feed"];
    /// 1 while the spool is full, or cannot be opened or written.
    SPOOL_FULL: IntGaugeVec "feedlog_ingest_spool_full" ["feed"];
    /// 1 while an operator has paused the feed's capture.
    PAUSED: IntGaugeVec "feedlog_ingest_paused" ["feed"];
    /// The disk that the spool may use, for all feeds together.
    SPOOL_CAPACITY: IntGaugeVec "feedlog_ingest_spool_capacity_bytes" [];
    /// Stretches of the spool that were damaged or missing.
    SPOOL_DAMAGE: IntCounterVec "feedlog_ingest_spool_damages_total" ["feed"];
    /// Requests to a venue for missing rows, by outcome: ok or failed.
    BACKFILL: IntCounterVec "feedlog_ingest_backfill_requests_total" ["table", "outcome"];
}

/// Withdraws the figures that would go on alarming about a feed that was removed from the pipeline.
pub fn withdraw(feed: &str) {
    // Each fails only where the feed never had the figure.
    let _ = LAST_RECEIVED.remove_label_values(&[feed]);
    let _ = STALL.remove_label_values(&[feed]);
    let _ = SPOOL_FULL.remove_label_values(&[feed]);
}
