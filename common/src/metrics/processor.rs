//! Metrics of `feedlog-processor`.

super::metrics! {
    /// Messages consumed from Kafka and finished.
    CONSUMED: IntCounterVec "feedlog_processor_consumed_messages_total" ["feed"];
    /// Rows that the database confirmed.
    STORED: IntCounterVec "feedlog_processor_stored_rows_total" ["table"];
    /// Messages and rows left out by `match` or `where`.
    UNWANTED: IntCounterVec "feedlog_processor_unwanted_total" ["feed"];
    /// Rows not written: a `copy` of one just stored, or `expired` by the table's `ttl`.
    SKIPPED: IntCounterVec "feedlog_processor_skipped_rows_total" ["table", "why"];
    /// Dead letters that Kafka confirmed.
    DEAD_LETTERS: IntCounterVec "feedlog_processor_dead_letters_total" ["feed"];
    /// Database requests that failed and were tried again.
    RETRIES: IntCounterVec "feedlog_processor_database_retries_total" [];
    /// Offsets that retention deleted before they were consumed.
    OVERRUN: IntCounterVec "feedlog_processor_overrun_messages_total" ["feed"];
    /// Partitions assigned to this processor.
    PARTITIONS: IntGaugeVec "feedlog_processor_assigned_partitions" ["feed"];
    /// Bytes consumed and not yet stored.
    QUEUED: IntGaugeVec "feedlog_processor_queue_bytes" ["feed"];
    /// The most bytes that the feed's queue may hold.
    QUEUE_CAPACITY: IntGaugeVec "feedlog_processor_queue_capacity_bytes" ["feed"];
    /// The most bytes that the feed's queue has held.
    QUEUE_LARGEST: IntGaugeVec "feedlog_processor_queue_largest_bytes" ["feed"];
    /// The pool's size: how many partitions may be worked on at once.
    WORKERS: IntGaugeVec "feedlog_processor_pool_workers" [];
    /// The largest that the pool has been.
    WORKERS_LARGEST: IntGaugeVec "feedlog_processor_pool_largest_workers" [];
    /// Tasks that a worker is busy with. A task is one batch of one partition.
    ACTIVE: IntGaugeVec "feedlog_processor_active_tasks" [];
    /// Tasks that have ended.
    COMPLETED: IntCounterVec "feedlog_processor_completed_tasks_total" [];
    /// Tasks that have asked for a worker.
    TASKS: IntCounterVec "feedlog_processor_tasks_total" [];
    /// Database requests that may be in flight: fewer than tuned while the database struggles.
    WRITES: IntGaugeVec "feedlog_processor_allowed_writes" [];
    /// The most bytes that this process has written to one CQL partition.
    LARGEST_PARTITION: IntGaugeVec "feedlog_processor_largest_partition_bytes" ["table"];
    /// The age of the oldest message that is consumed and not yet stored.
    LAG_SECONDS: GaugeVec "feedlog_processor_lag_seconds" ["feed"];
    /// How long the feed's topic keeps messages, where the pipeline limits that.
    RETENTION: IntGaugeVec "feedlog_processor_retention_seconds" ["feed"];
    /// 1 while an operator has paused the feed's processing.
    PAUSED: IntGaugeVec "feedlog_processor_paused" ["feed"];
    /// Messages in this processor's partitions that are not yet finished.
    LAG: IntGaugeVec "feedlog_processor_lag_messages" ["feed"];
    /// 1 while the feed is paused because nearly all its messages fail.
    HALTED: IntGaugeVec "feedlog_processor_halted" ["feed"];
    /// Missing sequence ranges that nobody accepted, from the processor that audits the table.
    OPEN_GAPS: IntGaugeVec "feedlog_processor_open_gaps" ["table"];
    /// From receiving the oldest message of a batch to storing the batch.
    LATENCY: HistogramVec "feedlog_processor_latency_seconds" ["feed"];
}

/// Shows a feed's rare events as 0 from the start, since Prometheus sees no increase in a series' first value.
pub fn begin(feed: &str) {
    DEAD_LETTERS.with_label_values(&[feed]);
    OVERRUN.with_label_values(&[feed]);
    HALTED.with_label_values(&[feed]);
    RETRIES.with_label_values::<&str>(&[]);
}
