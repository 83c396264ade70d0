# `promtool test rules alerts.test.yaml`: each alert fires for its trouble, and not for what looks like it.
# A series has one value a minute, from minute 0.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a feed is silent when no replica hears it, unless it is paused or has just restarted
    interval: 1m
    input_series:
      - { series: 'feedlog_ingest_last_received_timestamp_seconds{feed="dead", instance="a"}', values: 0+60x5 300x15 }
      - { series: 'feedlog_ingest_last_received_timestamp_seconds{feed="two-legs", instance="a"}', values: 0x20 }
      - { series: 'feedlog_ingest_last_received_timestamp_seconds{feed="two-legs", instance="b"}', values: 0+60x20 }
      - { series: 'feedlog_ingest_last_received_timestamp_seconds{feed="restarts"}', values: 0+60x9 0 0 0 780+60x7 }
      - { series: 'feedlog_ingest_last_received_timestamp_seconds{feed="paused"}', values: 0x20 }
      - { series: 'feedlog_ingest_paused{feed="paused"}', values: 1x20 }
    alert_rule_test:
      - { alertname: FeedlogFeedSilent, eval_time: 9m }
      - alertname: FeedlogFeedSilent
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, feed: dead }
            exp_annotations:
              summary: Feed dead has sent nothing for minutes.
              runbook: docs/operations.md#feedlogfeedsilent

  - name: lag alarms while it grows, and near retention even if it is paused; pipelines are kept apart
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_lag_seconds{pipeline="p", feed="x", instance="a"}', values: 0+20x10 }
      - { series: 'feedlog_processor_lag_seconds{pipeline="p", feed="x", instance="b"}', values: 0x10 }
      - { series: 'feedlog_processor_retention_seconds{pipeline="p", feed="x"}', values: 3600x10 }
      - { series: 'feedlog_processor_lag_seconds{pipeline="drains", feed="x"}', values: 900-20x10 }
      - { series: 'feedlog_processor_lag_seconds{pipeline="small", feed="x"}', values: 0+1x10 }
      - { series: 'feedlog_processor_lag_seconds{pipeline="paused", feed="x"}', values: 1560+60x10 }
      - { series: 'feedlog_processor_retention_seconds{pipeline="paused", feed="x"}', values: 3600x10 }
      - { series: 'feedlog_processor_paused{pipeline="paused", feed="x"}', values: 1x10 }
    alert_rule_test:
      - { alertname: FeedlogLagGrowing, eval_time: 4m }
      - alertname: FeedlogLagGrowing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: p, feed: x }
            exp_annotations:
              summary: Feed x is stored 3m 20s late, and falling further behind.
              runbook: docs/operations.md#feedloglaggrowing
      - { alertname: FeedlogLagNearRetention, eval_time: 4m }
      - alertname: FeedlogLagNearRetention
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: paused, feed: x }
            exp_annotations:
              summary: The lag of feed x is 60% of its retention.
              runbook: docs/operations.md#feedloglagnearretention

  - name: an overrun that was counted before the first scrape alarms, for an hour
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_overrun_messages_total{feed="x"}', values: 500x70 }
      - { series: 'feedlog_processor_overrun_messages_total{feed="fine"}', values: 0x70 }
    alert_rule_test:
      - alertname: FeedlogRetentionOverrun
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, feed: x }
            exp_annotations:
              summary: Kafka deleted messages of feed x before they were stored.
              runbook: docs/operations.md#feedlogretentionoverrun
      - { alertname: FeedlogRetentionOverrun, eval_time: 65m }

  - name: a spool alarms when its feeds together fill half of it, or fill it fast
    interval: 1m
    input_series:
      - { series: 'feedlog_ingest_spool_bytes{instance="half", feed="x"}', values: 300x10 }
      - { series: 'feedlog_ingest_spool_bytes{instance="half", feed="y"}', values: 300x10 }
      - { series: 'feedlog_ingest_spool_bytes{instance="fast", feed="x"}', values: 0+20x10 }
      - { series: 'feedlog_ingest_spool_bytes{instance="slow", feed="x"}', values: 0+2x10 }
      - { series: 'feedlog_ingest_spool_capacity_bytes{instance="half"}', values: 1000x10 }
      - { series: 'feedlog_ingest_spool_capacity_bytes{instance="fast"}', values: 1000x10 }
      - { series: 'feedlog_ingest_spool_capacity_bytes{instance="slow"}', values: 1000x10 }
      - { series: 'feedlog_ingest_spool_full{instance="half", feed="x"}', values: 0x8 1 1 }
    alert_rule_test:
      - alertname: FeedlogSpoolFilling
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: half }
            exp_annotations:
              summary: The spool of half is half full, or will be full within an hour.
              runbook: docs/operations.md#feedlogspoolfilling
          - exp_labels: { severity: warning, instance: fast }
            exp_annotations:
              summary: The spool of fast is half full, or will be full within an hour.
              runbook: docs/operations.md#feedlogspoolfilling
      - { alertname: FeedlogSpoolFull, eval_time: 8m }
      - alertname: FeedlogSpoolFull
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, instance: half, feed: x }
            exp_annotations:
              summary: half cannot spool feed x.
              runbook: docs/operations.md#feedlogspoolfull

  - name: a gap alarms unless it is soon closed, also while its audit moves to another processor
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_open_gaps{table="trades", instance="a"}', values: 0 0 3 3 stale }
      - { series: 'feedlog_processor_open_gaps{table="trades", instance="b"}', values: _ _ _ _ 3 3 }
      - { series: 'feedlog_processor_open_gaps{table="backfilled"}', values: 0 0 0 1 1 0 }
    alert_rule_test:
      - alertname: FeedlogGapOpen
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, table: trades }
            exp_annotations:
              summary: "Open gaps in table trades: 3."
              runbook: docs/operations.md#feedloggapopen

  - name: one dead letter alarms for a while, even from before a processor's first scrape
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_dead_letters_total{feed="later"}', values: 0x19 1x30 }
      - { series: 'feedlog_processor_dead_letters_total{feed="at-start"}', values: _x20 4x30 }
      - { series: 'feedlog_processor_halted{feed="at-start"}', values: 0x20 1 0x20 }
    alert_rule_test:
      - { alertname: FeedlogDeadLetters, eval_time: 19m }
      - alertname: FeedlogDeadLetters
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning, feed: later }
            exp_annotations:
              summary: Feed later has new dead letters.
              runbook: docs/operations.md#feedlogdeadletters
          - exp_labels: { severity: warning, feed: at-start }
            exp_annotations:
              summary: Feed at-start has new dead letters.
              runbook: docs/operations.md#feedlogdeadletters
      - { alertname: FeedlogDeadLetters, eval_time: 40m }
      - alertname: FeedlogFeedHalted
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: critical, feed: at-start }
            exp_annotations:
              summary: Feed at-start is not stored, because nearly all its messages fail.
              runbook: docs/operations.md#feedlogfeedhalted
      - { alertname: FeedlogFeedHalted, eval_time: 22m }

  - name: a CQL partition alarms past 100 MiB
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_largest_partition_bytes{table="book"}', values: 0+52428800x3 }
    alert_rule_test:
      - { alertname: FeedlogPartitionOversize, eval_time: 2m }
      - alertname: FeedlogPartitionOversize
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, table: book }
            exp_annotations:
              summary: A CQL partition of table book holds 150MiB.
              runbook: docs/operations.md#feedlogpartitionoversize

  - name: a service is missing when its last replica is, and not when one is replaced
    interval: 1m
    input_series:
      - { series: 'feedlog_processor_pool_workers{pipeline="p", instance="a"}', values: 8 8 stale }
      - { series: 'feedlog_processor_pool_workers{pipeline="p", instance="b"}', values: _ _ _ 8 8 8 stale }
      - { series: 'feedlog_ingest_spool_capacity_bytes{pipeline="p"}', values: 1x10 }
      - { series: 'feedlog_ingest_spool_capacity_bytes{pipeline="q"}', values: 1x5 stale }
    alert_rule_test:
      - { alertname: FeedlogServiceMissing, eval_time: 5m }
      - alertname: FeedlogServiceMissing
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: p, component: processor }
            exp_annotations:
              summary: No processor instance is working.
              runbook: docs/operations.md#feedlogservicemissing
          - exp_labels: { severity: critical, pipeline: q, component: ingest }
            exp_annotations:
              summary: No ingest instance is working.
              runbook: docs/operations.md#feedlogservicemissing
