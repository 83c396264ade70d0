//! A slow or absent server costs time and nothing else, and an operator can see it and act.

use std::time::{Duration, Instant};

use feedlog_integration_tests::{Pipeline, Program, until};
use serde_json::json;

use crate::trades::{committed, file, process, start, trade, trade_at};

const STORED: &str = "feedlog_processor_stored_rows_total";

async fn fill(pipeline: &Pipeline, partitions: i32, numbers: std::ops::Range<i64>) {
    for partition in 0..partitions {
        pipeline.produce("t", partition, numbers.clone().map(|n| trade(&format!("S{partition}"), n))).await;
    }
}

async fn reaches(processor: &Program, metric: &str, value: f64) {
    until(&format!("{metric} is {value}"), async || processor.metric(metric).await == value).await;
}

#[tokio::test]
async fn a_backlog_shows_in_status_and_drains_once_the_limits_are_raised() {
    let limits = "processor: { workers_core: 1, workers_max: 1, writes: 1, batch: 1KiB, queue: 64KiB }";
    let (pipeline, _kafka, cql) = Pipeline::proxied(&(file(6, "sequence: n,", "") + limits)).await;
    let processor = pipeline.processor().ready().await;
    // At these limits the backlog would take over five minutes.
    cql.slow(Duration::from_millis(100));
    let mut lag = 0;
    for numbers in [0..2000, 2000..4000] {
        fill(&pipeline, 6, numbers).await;
        until("the queue is full and the lag has grown", async || {
            let status = pipeline.cli(&["status", "--json"]).await.json();
            let now = status["lag_messages"].as_i64().unwrap();
            let has_grown = status["queue_bytes"].as_i64() > Some(32_000) && now > lag + 6000;
            lag = if has_grown { now } else { lag };
            has_grown
        })
        .await;
    }
    for refused in ["workers_core=2", "writes=0", "queue=1TiB", "wirtes=5"] {
        assert_eq!(pipeline.cli(&["tune", "set", refused]).await.code, Some(2), "{refused}");
    }
    pipeline
        .cli(&["tune", "set", "workers_max=8", "writes=64", "batch=4KiB", "queue=256KiB"])
        .await
        .success();
    committed(&pipeline).await;
    assert_eq!(pipeline.count("trades").await, Some(24_000));
    assert!(processor.metric("feedlog_processor_pool_largest_workers").await > 1.0);
    reaches(&processor, "feedlog_processor_pool_workers", 1.0).await;
    assert_eq!(processor.log().matches("this processor has").count(), 1, "no rebalance");
}

#[tokio::test]
async fn a_pause_survives_a_restart_and_a_setting_can_name_one_instance() {
    let (pipeline, processor) = start(&file(1, "", "")).await;
    let paused = pipeline.cli(&["tune", "pause", "processing", "t"]).await.success();
    assert!(paused.contains("longer than 7days"), "{paused}");
    reaches(&processor, "feedlog_processor_paused", 1.0).await;
    processor.terminate().await.success();
    fill(&pipeline, 1, 0..10).await;

    let processor = pipeline.service(pipeline.command("feedlog-processor").env("FEEDLOG_NAME", "blue"));
    reaches(&processor, "feedlog_processor_lag_messages", 10.0).await;
    let absent = pipeline.cli(&["tune", "set", "writes=5", "--instance", "green"]).await;
    assert!(absent.code == Some(0) && absent.stderr.contains("no running instance"), "{absent:?}");
    pipeline.cli(&["tune", "set", "writes=7", "log=debug", "--instance", "blue"]).await.success();
    let listed = pipeline.cli(&["tune", "set", "writes=9", "--json"]).await.json();
    assert_eq!((&listed["values"]["writes"], listed["settings"].as_array().unwrap().len()), (&json!("9"), 5));
    reaches(&processor, "feedlog_processor_allowed_writes", 7.0).await;
    until("it logs at the new level", async || processor.log().contains("DEBUG")).await;
    assert_eq!(pipeline.count("trades").await, Some(0));

    assert_eq!(pipeline.cli(&["tune", "reset", "--json"]).await.json()["settings"], json!([]));
    pipeline.wait_for_rows("trades", 10).await;
}

#[tokio::test]
async fn a_setting_takes_effect_within_two_seconds() {
    let (pipeline, processor) = start(&file(1, "", "")).await;
    let mut delays = Vec::new();
    for workers in 9..=13 {
        pipeline.cli(&["tune", "set", &format!("workers_core={workers}")]).await.success();
        let asked = Instant::now();
        reaches(&processor, "feedlog_processor_pool_workers", workers.into()).await;
        delays.push(asked.elapsed());
    }
    // The median, since a busy machine can hold up any one of them.
    delays.sort();
    assert!(delays[2] < Duration::from_secs(2), "{delays:?}");
}

#[tokio::test]
async fn scaling_one_four_two_on_a_slow_database_stores_everything() {
    let (pipeline, _kafka, cql) = Pipeline::proxied(&file(4, "sequence: n,", "")).await;
    let mut processors = vec![pipeline.processor().ready().await];
    cql.slow(Duration::from_millis(150));
    let mut next = 0;
    for count in [4, 2] {
        fill(&pipeline, 4, next..next + 50).await;
        while processors.len() > count {
            processors.remove(0).terminate().await.success();
        }
        processors.resize_with(count, || pipeline.processor());
        for processor in &processors {
            next += 50;
            fill(&pipeline, 4, next..next + 50).await;
            reaches(processor, "feedlog_processor_assigned_partitions", 4.0 / count as f64).await;
        }
        next += 50;
    }
    committed(&pipeline).await;
    assert_eq!(pipeline.count("trades").await, Some(4 * next as u64));
}

#[tokio::test]
async fn a_stall_past_the_poll_interval_keeps_the_group_and_a_dead_broker_cannot_delay_the_exit() {
    let settings = "settings: { max.poll.interval.ms: 6000, session.timeout.ms: 6000 }";
    let yaml = file(2, "", "") + "processor: { queue: 64KiB }\nlimits: { drain: 3s }";
    let (pipeline, kafka, cql) = Pipeline::proxied(&yaml).await;
    let path = pipeline.dir().join("feedlog.yaml");
    let text =
        std::fs::read_to_string(&path).unwrap().replacen("kafka: {", &format!("kafka: {{ {settings},"), 1);
    std::fs::write(&path, text).unwrap();
    let processor = pipeline.processor().ready().await;
    process(&pipeline, [trade("A", 0)]).await;

    cql.stall();
    fill(&pipeline, 2, 0..2000).await;
    until("the stall has lasted", async || processor.metric("feedlog_processor_lag_seconds").await > 9.0)
        .await;
    assert_eq!(pipeline.lag("t").await, Some(4000));
    cql.restore();
    reaches(&processor, STORED, 4001.0).await;
    assert_eq!(processor.log().matches("this processor has").count(), 1, "no rebalance");

    cql.stall();
    fill(&pipeline, 2, 2000..2100).await;
    kafka.stall();
    let asked = Instant::now();
    processor.terminate().await.success();
    assert!(asked.elapsed() < Duration::from_secs(15), "the deadline is 3 s");
    assert!(pipeline.lag("t").await >= Some(200));
}

#[tokio::test]
async fn a_large_backlog_over_many_partitions_drains_in_bounded_memory() {
    let yaml = file(40, "where: n % 100 = 0,", "") + "processor: { queue: 4MiB }";
    let (pipeline, processor) = start(&yaml).await;
    processor.terminate().await.success();
    // 400 MB in all.
    let padding = format!(r#""{}""#, "x".repeat(20_000));
    for partition in 0..40 {
        pipeline.produce("t", partition, (0..500).map(|n| trade_at("A", n, n, &padding))).await;
    }
    let processor = pipeline.processor();
    committed(&pipeline).await;
    assert_eq!(pipeline.count("trades").await, Some(200));
    assert!(processor.peak_memory_bytes() < 256 << 20, "{} bytes", processor.peak_memory_bytes());
}
