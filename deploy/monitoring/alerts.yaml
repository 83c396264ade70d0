# Prometheus rules for feedlog. Each has an entry in the runbook in docs/operations.md.
#
# Replicas are combined. Where one Prometheus watches several pipelines, give their targets a `pipeline` label.
groups:
  - name: feedlog
    rules:
      # The timestamp is 0 until the first message, so most of the wait is in `for`: a restart is not a silence.
      - alert: FeedlogFeedSilent
        expr: |
          time() - max by (namespace, pipeline, feed) (feedlog_ingest_last_received_timestamp_seconds) > 60
          unless max by (namespace, pipeline, feed) (feedlog_ingest_paused) == 1
        for: 4m
        labels: { severity: critical }
        annotations:
          summary: "Feed {{ $labels.feed }} has sent nothing for minutes."
          runbook: docs/operations.md#feedlogfeedsilent

      - alert: FeedlogLagGrowing
        expr: |
          max by (namespace, pipeline, feed) (feedlog_processor_lag_seconds) > 30
          and max by (namespace, pipeline, feed) (feedlog_processor_lag_seconds)
            > max by (namespace, pipeline, feed) (feedlog_processor_lag_seconds offset 2m)
          unless max by (namespace, pipeline, feed) (feedlog_processor_paused) == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Feed {{ $labels.feed }} is stored {{ $value | humanizeDuration }} late, and falling further behind."
          runbook: docs/operations.md#feedloglaggrowing

      - alert: FeedlogLagNearRetention
        expr: |
          max by (namespace, pipeline, feed) (feedlog_processor_lag_seconds)
            / min by (namespace, pipeline, feed) (feedlog_processor_retention_seconds) > 0.5
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The lag of feed {{ $labels.feed }} is {{ $value | humanizePercentage }} of its retention."
          runbook: docs/operations.md#feedloglagnearretention

      # `increase` cannot see what a processor counted before its first scrape; the second part does.
      - alert: FeedlogRetentionOverrun
        expr: |
          group by (namespace, pipeline, feed) (
            increase(feedlog_processor_overrun_messages_total[1h]) > 0
            or (feedlog_processor_overrun_messages_total > 0 unless feedlog_processor_overrun_messages_total offset 1h)
          )
        labels: { severity: critical }
        annotations:
          summary: "Kafka deleted messages of feed {{ $labels.feed }} before they were stored."
          runbook: docs/operations.md#feedlogretentionoverrun

      # Each instance has a spool of its own, which its feeds share.
      - alert: FeedlogSpoolFilling
        expr: |
          sum without (feed) (feedlog_ingest_spool_bytes) / feedlog_ingest_spool_capacity_bytes > 0.5
          or sum without (feed) (predict_linear(feedlog_ingest_spool_bytes[5m], 3600))
            / feedlog_ingest_spool_capacity_bytes > 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The spool of {{ $labels.instance }} is half full, or will be full within an hour."
          runbook: docs/operations.md#feedlogspoolfilling

      - alert: FeedlogSpoolFull
        expr: feedlog_ingest_spool_full == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot spool feed {{ $labels.feed }}."
          runbook: docs/operations.md#feedlogspoolfull

      # The wait is for backfill, which closes most gaps in seconds.
      - alert: FeedlogGapOpen
        expr: max by (namespace, pipeline, table) (feedlog_processor_open_gaps) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Open gaps in table {{ $labels.table }}: {{ $value }}."
          runbook: docs/operations.md#feedloggapopen

      - alert: FeedlogDeadLetters
        expr: |
          group by (namespace, pipeline, feed) (
            increase(feedlog_processor_dead_letters_total[15m]) > 0
            or (feedlog_processor_dead_letters_total > 0 unless feedlog_processor_dead_letters_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: "Feed {{ $labels.feed }} has new dead letters."
          runbook: docs/operations.md#feedlogdeadletters

      - alert: FeedlogFeedHalted
        expr: max by (namespace, pipeline, feed) (feedlog_processor_halted) == 1
        labels: { severity: critical }
        annotations:
          summary: "Feed {{ $labels.feed }} is not stored, because nearly all its messages fail."
          runbook: docs/operations.md#feedlogfeedhalted

      - alert: FeedlogPartitionOversize
        expr: max by (namespace, pipeline, table) (feedlog_processor_largest_partition_bytes) > 100 * 1024 * 1024
        labels: { severity: warning }
        annotations:
          summary: "A CQL partition of table {{ $labels.table }} holds {{ $value | humanize1024 }}B."
          runbook: docs/operations.md#feedlogpartitionoversize

      # The rules above are silent about a service that reports nothing.
      - alert: FeedlogServiceMissing
        expr: |
          label_replace(
            group by (namespace, pipeline) (last_over_time(feedlog_ingest_spool_capacity_bytes[1d]))
              unless group by (namespace, pipeline) (feedlog_ingest_spool_capacity_bytes),
            "component", "ingest", "", "")
          or label_replace(
            group by (namespace, pipeline) (last_over_time(feedlog_processor_pool_workers[1d]))
              unless group by (namespace, pipeline) (feedlog_processor_pool_workers),
            "component", "processor", "", "")
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.component }} instance is working."
          runbook: docs/operations.md#feedlogservicemissing
