//! `verify` lists exactly what is missing, and says complete only about what it knows.

use feedlog_integration_tests::until;
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::trades::{committed, each, file, process, start, trade, trade_at, verify};

const OPEN_GAPS: &str = "feedlog_processor_open_gaps";

#[tokio::test]
async fn gaps_are_exact_and_close_late_or_by_acceptance() {
    let (pipeline, processor) = start(&file(2, "sequence: n, where: n <> 2,", "")).await;
    process(
        &pipeline,
        [1, 2, 3, 7, 8, 12].map(|n| trade("A", n)).into_iter().chain([trade("B", 5), trade("B", 6)]),
    )
    .await;
    let report = verify(&pipeline, &[]).await;
    let gaps = ["table", "key", "first", "last"].map(|field| each(&report["gaps"], field));
    assert_eq!(gaps, [json!(["trades", "trades"]), json!(["A", "A"]), json!([4, 9]), json!([6, 11])]);
    assert_eq!(report["complete_through"], "2027-01-01T00:00:03Z");
    assert_eq!(verify(&pipeline, &["--from", "2027-01-01T00:00:13Z"]).await["complete"], true);
    until("the gaps are a metric", async || processor.metric(OPEN_GAPS).await == 2.0).await;

    // Late, out of order, in another partition, and after a restart.
    processor.terminate().await.success();
    pipeline.produce("t", 1, [6, 4, 5, 10].map(|n| trade("A", n))).await;
    let waiting = verify(&pipeline, &["--wait", "1ms"]).await;
    assert_eq!((&waiting["behind"][0]["messages"], &waiting["complete_through"]), (&json!(4), &json!(null)));
    let processor = pipeline.processor().ready().await;
    committed(&pipeline).await;
    assert_eq!(each(&verify(&pipeline, &[]).await["gaps"], "first"), json!([9, 11]));
    until("the record is compacted", async || pipeline.count("feedlog_coverage").await <= Some(5)).await;
    assert_eq!(each(&verify(&pipeline, &[]).await["gaps"], "last"), json!([9, 11]));

    verify(&pipeline, &["--accept", "gaps", "--note", "the venue was down"]).await;
    let accepted = verify(&pipeline, &[]).await;
    assert_eq!(
        (&accepted["complete"], each(&accepted["gaps"], "accepted")),
        (&json!(true), json!([true, true]))
    );
    until("they stop alarming", async || processor.metric(OPEN_GAPS).await == 0.0).await;
    process(&pipeline, [trade("A", 14)]).await;
    assert_eq!(each(&verify(&pipeline, &[]).await["gaps"], "accepted"), json!([true, true, false]));
}

#[tokio::test]
async fn a_reset_is_neither_a_gap_nor_an_overwrite() {
    let counts = [(900, 0), (901, 1), (1, 86_400), (2, 86_401), (4, 86_403), (900, 172_800)];
    for (resets, unknown, gaps) in
        [("resets: { daily: '00:00' },", json!([]), json!([3])), ("", json!([901]), json!([3, 5]))]
    {
        let (pipeline, _processor) = start(&file(1, &format!("sequence: n, {resets}"), "")).await;
        process(&pipeline, counts.map(|(n, second)| trade_at("A", n, second, "1"))).await;
        assert_eq!(pipeline.count("trades").await, Some(6));
        let report = verify(&pipeline, &[]).await;
        assert_eq!((each(&report["unknown"], "first"), each(&report["gaps"], "first")), (unknown, gaps));
    }
}

#[tokio::test]
async fn deep_finds_and_repairs_missing_and_altered_rows() {
    let (pipeline, _processor) = start(&file(1, "sequence: n, bucket: none,", "price: decimal")).await;
    // The second copy of trade 4 differs from the first, as two legs' may.
    process(&pipeline, (1..=300).map(|n| trade("A", n)).chain([trade_at("A", 4, 4, "9")])).await;
    let compared = |missing, different, repaired| json!([301, missing, different, repaired]);
    let deep = async |flag| {
        let deep = verify(&pipeline, &[flag]).await["deep"].take();
        json!([deep["rows"], deep["missing"], deep["different"], deep["repaired"]])
    };
    assert_eq!(deep("--deep").await, compared(0, 0, 0));

    let row =
        |n: i64| format!("symbol = 'A' AND bucket = 0 AND time = {} AND n = {n}", (1_798_761_600 + n) * 1000);
    let table = format!("{}.trades", pipeline.name);
    for damage in [
        format!("DELETE FROM {table} WHERE {}", row(2)),
        format!("UPDATE {table} SET price = 1.51 WHERE {}", row(3)),
    ] {
        pipeline.session().await.query_unpaged(damage, ()).await.unwrap();
    }
    assert_eq!(deep("--deep").await, compared(1, 1, 0));
    assert_eq!(deep("--repair").await, compared(1, 1, 2));
    assert_eq!(deep("--deep").await, compared(0, 0, 0));
    assert_eq!(pipeline.count("trades").await, Some(300));
}

#[tokio::test]
async fn records_that_retention_deleted_unread_are_reported() {
    let (pipeline, processor) = start(&file(1, "", "")).await;
    process(&pipeline, (0..3).map(|n| trade("A", n))).await;
    processor.terminate().await.success();
    pipeline.produce("t", 0, (3..10).map(|n| trade("A", n))).await;
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&pipeline.topic("t"), 0, Offset::Offset(8)).unwrap();
    pipeline.servers.kafka_admin().delete_records(&before, &AdminOptions::new()).await.unwrap();

    let lost = json!([{ "feed": "t", "partition": 0, "first": 3, "last": 7, "accepted": false }]);
    assert_eq!(verify(&pipeline, &["--wait", "1ms"]).await["overruns"], lost);
    let processor = pipeline.processor().ready().await;
    committed(&pipeline).await;
    assert_eq!(pipeline.count("trades").await, Some(5));
    assert_eq!(processor.metric("feedlog_processor_overrun_messages_total").await, 5.0);
    let report = verify(&pipeline, &[]).await;
    assert_eq!((&report["overruns"], &report["complete"]), (&lost, &json!(false)));
}
