//! Dead letters, redrive, replay, and the pause after a bad deploy.

use std::time::Duration;

use feedlog_integration_tests::{Pipeline, get, until};
use serde_json::json;

use crate::trades::{committed, each, file, process, start, trade, trade_at, verify};

const HALTED: &str = "feedlog_processor_halted";

#[tokio::test]
async fn dead_letters_are_grouped_redriven_and_dropped() {
    let (pipeline, _processor) = start(&file(1, "sequence: n,", "price: bigint")).await;
    let long_key = trade_at(&"K".repeat(70_000), 1, 1, "1");
    process(&pipeline, [trade_at("A", 1, 1, "7"), trade("A", 2), trade("A", 3), "\x1b[2J".into(), long_key])
        .await;
    let list = async || pipeline.cli(&["dlq", "list", "--json"]).await.json()["groups"].take();
    assert_eq!(each(&list().await, "count"), json!([1, 1, 2]));
    assert_eq!(verify(&pipeline, &[]).await["dead_letters"], 4);
    let shown = pipeline.cli(&["dlq", "show", "--kind", "malformed"]).await.success();
    assert!(shown.contains(r"\u{1b}[2J") && shown.contains("partition 0, offset 3"), "{shown}");
    assert_eq!(pipeline.cli(&["dlq", "redrive"]).await.code, Some(1));
    assert_eq!(each(&list().await, "count"), json!([1, 1, 2]));

    let mended =
        "cents: { from: price, type: decimal, store: false }, price: { expr: 'CAST(cents * 100 AS bigint)' }";
    pipeline.rewrite(&file(1, "sequence: n,", mended));
    let redriven = pipeline.cli(&["dlq", "redrive", "--table", "trades", "--json"]).await.json();
    assert_eq!(redriven, json!({ "resolved": 2, "still_failing": 1 }));
    assert_eq!(pipeline.select::<(i64, i64)>("n, price", "trades").await, [(1, 7), (2, 150), (3, 150)]);

    assert_eq!(pipeline.cli(&["dlq", "drop"]).await.code, Some(2));
    assert_eq!(pipeline.cli(&["dlq", "list", "--table", "trade"]).await.code, Some(2));
    let groups = list().await;
    assert_eq!(each(&groups, "kind"), json!(["malformed", "unfit"]));
    pipeline.cli(&["dlq", "drop", &groups[0]["ids"][0].as_str().unwrap()[..10]]).await.success();
    assert_eq!(each(&list().await, "kind"), json!(["unfit"]));
    pipeline.cli(&["dlq", "drop", "--all"]).await.success();
    assert_eq!(verify(&pipeline, &[]).await["complete"], true);
}

#[tokio::test]
async fn the_commit_never_passes_a_message_whose_dead_letter_failed() {
    let pipeline = Pipeline::new(&file(1, "", "")).await;
    let processor = pipeline.processor().ready().await;
    process(&pipeline, [trade("A", 1)]).await;
    let (topic, admin) = (pipeline.topic("_dead-letters"), pipeline.servers.kafka_admin());
    let limit_records_to = async |bytes| {
        let change = rdkafka::admin::AlterConfig::new(rdkafka::admin::ResourceSpecifier::Topic(&topic));
        let change = change.set("max.message.bytes", bytes).set("cleanup.policy", "compact");
        admin.alter_configs([&change], &Default::default()).await.unwrap()[0].as_ref().unwrap();
    };
    limit_records_to("100").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    pipeline.produce("t", 0, ["not JSON".into(), trade("A", 3)]).await;
    until("the failure shows", async || {
        get(&processor.admin_url("/readyz")).await.unwrap().body.contains(&topic)
    })
    .await;
    processor.kill();
    assert_eq!(pipeline.lag("t").await, Some(2));

    // A processor raises the topic's limit when it starts.
    let _processor = pipeline.processor();
    committed(&pipeline).await;
    assert_eq!(pipeline.records("_dead-letters").await[0].text(), "not JSON");
    assert_eq!(pipeline.count("trades").await, Some(2));
}

#[tokio::test]
async fn a_bad_deploy_pauses_the_feed_and_a_burst_does_not() {
    let good = file(2, "sequence: n,", "price: decimal");
    let (pipeline, processor) = start(&good).await;
    processor.terminate().await.success();
    // The burst has a partition to itself, as messages without a key do.
    pipeline.produce("t", 1, (0..2500).map(|_| "garbage")).await;
    pipeline.produce("t", 0, (1..=20).map(|n| trade("A", n))).await;
    let processor = pipeline.processor();
    committed(&pipeline).await;
    processor.terminate().await.success();
    assert_eq!(pipeline.records("_dead-letters").await.len(), 2500);

    pipeline.rewrite(&good.replace("price: decimal", "price: { from: symbol, type: decimal }"));
    pipeline.produce("t", 0, (21..=6000).map(|n| trade("A", n))).await;
    let processor = pipeline.processor();
    until("the feed is paused", async || processor.metric(HALTED).await == 1.0).await;
    let why = get(&processor.admin_url("/readyz")).await.unwrap().body;
    assert!(why.contains("nearly every message fails") && why.contains("is not a number"), "{why}");
    processor.terminate().await.success();
    assert!(pipeline.records("_dead-letters").await.len() < 3500);

    pipeline.rewrite(&good);
    let _processor = pipeline.processor();
    committed(&pipeline).await;
    pipeline.cli(&["dlq", "redrive", "--table", "trades"]).await.success();
    assert_eq!(pipeline.count("trades").await, Some(6000));
}

#[tokio::test]
async fn identical_trades_in_someone_elses_topic_stay_distinct_through_a_replay() {
    let yaml = file(1, "", "").replace("partitions: 1", "kafka: { topic: '{name}.t' }")
        + "limits: { message: 4KiB }";
    let pipeline = Pipeline::new(&yaml).await;
    let processor = pipeline.processor();
    pipeline.create_topic("t", 2).await;
    let oversize = trade_at("A", 1, 1, &"1".repeat(5000));
    pipeline.produce("t", 1, (0..500).map(|_| trade("A", 1)).chain([oversize])).await;
    process(&pipeline, (0..500).map(|_| trade("A", 1))).await;
    assert_eq!(pipeline.count("trades").await, Some(1000));
    let replayed = pipeline.cli(&["replay", "--json"]).await.json();
    assert_eq!((&replayed["rows"], &replayed["dead_letters"]), (&json!(1000), &json!(1)));
    assert_eq!(pipeline.count("trades").await, Some(1000));
    let letters = pipeline.cli(&["dlq", "list", "--json"]).await.json();
    assert_eq!((&letters["count"], &letters["groups"][0]["kind"]), (&json!(1), &json!("refused")));
    processor.terminate().await.success();
}
