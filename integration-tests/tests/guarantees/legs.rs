//! A feed that cannot resend: two legs leave no gap, one leg leaves it on record, and backfill closes it.

use feedlog_integration_tests::{
    Config, Exchange, Pipeline, Program, TRADES_TABLE, Ticks, unacknowledged_feed, until,
};
use serde_json::json;

use crate::trades::{each, verify};

fn file(exchange: &Exchange, feed: &str, table: &str) -> String {
    let source = unacknowledged_feed(&exchange.url());
    format!(
        "feeds: {{ ticks: {{ partitions: 2, {feed} {source} }} }}\ntables: {{ trades: {{ feed: ticks, {table} {TRADES_TABLE} }} }}"
    )
}

/// Starts an instance, and waits until Kafka has confirmed over a second of what it captured.
async fn leg(pipeline: &Pipeline, instance: &str, instances: &str) -> Program {
    let leg = pipeline.service(pipeline.command("feedlog-ingest").args([
        "--instance",
        instance,
        "--instances",
        instances,
    ]));
    for _ in 0..2 {
        let goal = leg.metric("feedlog_ingest_appended_messages_total").await + 600.0;
        until("the leg captures", async || {
            leg.metric("feedlog_ingest_appended_messages_total").await >= goal
        })
        .await;
    }
    leg
}

#[tokio::test]
async fn killing_each_leg_in_turn_loses_nothing() {
    let ticks = Ticks::new(11, 4, 500);
    let exchange = Exchange::start(Config::ticks(&ticks)).await.unwrap();
    let pipeline = Pipeline::new(&file(&exchange, "legs: 2,", "notify: true,")).await;
    let processor = pipeline.processor().ready().await;
    let (first, second) = (leg(&pipeline, "0", "2").await, leg(&pipeline, "1", "2").await);
    first.kill();
    let _first = leg(&pipeline, "0", "2").await;
    second.kill();
    let _second = leg(&pipeline, "1", "2").await;

    until("verify agrees", async || verify(&pipeline, &["--deep"]).await["complete"] == true).await;
    let last = exchange.close_market();
    pipeline.wait_for_rows("trades", last).await;
    pipeline.audit("trades", &ticks, last).await.assert_complete();

    assert!(processor.metric("feedlog_processor_skipped_rows_total").await > 1000.0);
    assert_eq!(pipeline.wait_for_records("trades.stored", last as usize).await.len() as u64, last);
}

#[tokio::test]
async fn with_one_leg_a_crash_is_on_record_and_backfill_heals_it() {
    let ticks = Ticks::new(12, 2, 500);
    let exchange = Exchange::start(Config { page_size: 100, ..Config::ticks(&ticks) }).await.unwrap();
    let pipeline = Pipeline::new(&file(&exchange, "", "")).await;
    let processor = pipeline.processor().ready().await;
    assert_eq!(verify(&pipeline, &[]).await["never_captured"], json!(["ticks"]));
    leg(&pipeline, "0", "1").await.kill();
    until("the feed is blind", async || {
        each(&verify(&pipeline, &[]).await["blind"], "ongoing") == json!([true])
    })
    .await;

    let url = format!("{}/trades?symbol={{key}}&from={{first}}&to={{last}}", exchange.rest_url());
    let with_backfill =
        file(&exchange, "", &format!("backfill: {{ url: '{url}', each: trades, page: 100, every: 1ms }},"));
    pipeline.rewrite(&with_backfill);
    let _ingest = leg(&pipeline, "0", "1").await;
    let report = verify(&pipeline, &["--wait", "60s"]).await;
    assert_eq!(
        (each(&report["blind"], "ongoing"), report["gaps"].as_array().unwrap().len()),
        (json!([false]), 2)
    );

    processor.terminate().await.success();
    let _processor = pipeline.processor();
    exchange.cut();
    until("it reconnects", async || exchange.counts().subscriptions >= 3).await;
    until("it heals", async || {
        let report = verify(&pipeline, &[]).await;
        report["complete"] == true && report["cleared"].as_array().unwrap().len() == 2
    })
    .await;
    let last = exchange.close_market();
    pipeline.wait_for_rows("trades", last).await;
    pipeline.audit("trades", &ticks, last).await.assert_complete();
}

#[tokio::test]
async fn a_range_that_the_venue_lacks_is_asked_for_once() {
    let ticks = Ticks::new(13, 1, 500);
    let config = Config { missing_history: Some(0..=u64::MAX), page_size: 10_000, ..Config::ticks(&ticks) };
    let exchange = Exchange::start(config).await.unwrap();
    let url = format!("{}/trades?symbol={{key}}&from={{first}}&to={{last}}", exchange.rest_url());
    let table = format!("backfill: {{ url: '{url}', each: trades, page: 10000 }},");
    let pipeline = Pipeline::new(&file(&exchange, "", &table)).await;
    let _processor = pipeline.processor().ready().await;
    leg(&pipeline, "0", "1").await.kill();
    let _ingest = leg(&pipeline, "0", "1").await;
    let marks = async || each(&verify(&pipeline, &[]).await["gaps"], "backfill");
    until("the range is marked", async || marks().await == json!(["unavailable"])).await;
    let goal = exchange.counts().published + 2500;
    until("two more audits have passed", async || exchange.counts().published >= goal).await;
    assert_eq!(exchange.counts().history_requests, 1);
}
