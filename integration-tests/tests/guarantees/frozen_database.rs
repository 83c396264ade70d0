//! A database that stops answering never reaches back to the exchange.

use std::time::Duration;

use feedlog_integration_tests::{
    Config, Exchange, OwnServers, Pipeline, Servers, TRADES_TABLE, Ticks, get, unacknowledged_feed, until,
};

#[tokio::test]
async fn with_the_database_frozen_for_a_minute_the_exchange_never_cancels_and_the_table_catches_up() {
    let mut servers = OwnServers::start(1).await;
    let ticks = Ticks::new(4, 8, 1_000);
    let exchange = Exchange::start(Config { buffer: 2_000, ..Config::ticks(&ticks) }).await.unwrap();
    let yaml = format!(
        "feeds: {{ ticks: {{ partitions: 3, {} }} }}\ntables: {{ trades: {{ feed: ticks, {TRADES_TABLE} }} }}",
        unacknowledged_feed(&exchange.url())
    );
    let pipeline = Pipeline::on(Servers::of(&servers), &yaml);
    let (ingest, processor) = (pipeline.ingest(), pipeline.processor());
    until("rows are being stored", async || pipeline.count("trades").await > Some(0)).await;

    servers.database.freeze();
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(
        get(&processor.admin_url("/healthz")).await.unwrap().status,
        200,
        "an outage is no reason to restart"
    );
    assert_eq!(get(&processor.admin_url("/readyz")).await.unwrap().status, 503, "an outage is reported");
    let last = exchange.close_market();
    let appended = async || ingest.metric("feedlog_ingest_appended_messages_total").await as u64;
    until("Kafka has every tick while the database is still frozen", async || appended().await == last).await;
    servers.database.thaw();

    pipeline.wait_for_rows("trades", last).await;
    pipeline.audit("trades", &ticks, last).await.assert_complete();
    let counts = exchange.counts();
    assert_eq!((counts.cancelled, counts.subscriptions), (0, 1));
    assert!(pipeline.records("_dead-letters").await.is_empty(), "an outage never makes a dead letter");
}
