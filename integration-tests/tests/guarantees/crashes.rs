//! Killing or scaling the services under load leaves every acknowledged message stored exactly once.

use feedlog_integration_tests::{
    Config, Exchange, Pipeline, Program, TRADES_TABLE, Ticks, resumable_feed, until,
};

const STORED: &str = "feedlog_processor_stored_rows_total";
const PARTITIONS: f64 = 6.0;

async fn market(seed: u64) -> (Ticks, Exchange, String) {
    let ticks = Ticks::new(seed, 24, 1_500);
    let exchange = Exchange::start(Config { resume: true, ..Config::ticks(&ticks) }).await.unwrap();
    let yaml = format!(
        "feeds: {{ ticks: {{ partitions: {PARTITIONS}, {} }} }}\ntables: {{ trades: {{ feed: ticks, {TRADES_TABLE} }} }}",
        resumable_feed(&exchange.url())
    );
    (ticks, exchange, yaml)
}

/// Ends the market, and checks that all of it is acknowledged and then stored.
async fn settle(pipeline: &Pipeline, exchange: &Exchange, ticks: &Ticks) {
    let last = exchange.close_market();
    until("every tick is acknowledged", async || exchange.counts().acknowledged == last).await;
    pipeline.wait_for_rows("trades", last).await;
    pipeline.audit("trades", ticks, last).await.assert_complete();
}

async fn publish(exchange: &Exchange, ticks: u64) {
    let goal = exchange.counts().published + ticks;
    until("the market has moved on", async || exchange.counts().published >= goal).await;
}

#[tokio::test]
async fn killing_ingest_loses_and_doubles_nothing() {
    let (ticks, exchange, yaml) = market(1).await;
    let (pipeline, kafka, _cql) = Pipeline::proxied(&yaml).await;
    for round in 0..3 {
        let ingest = pipeline.ingest();
        let goal = exchange.counts().acknowledged + 1_000;
        until("more ticks are acknowledged", async || exchange.counts().acknowledged >= goal).await;
        // It dies at full speed, then with messages that Kafka never got, then with some that it did.
        match round {
            0 => {}
            1 => kafka.stall(),
            _ => kafka.hold_replies(),
        }
        publish(&exchange, 500).await;
        ingest.kill();
        kafka.cut();
        kafka.restore();
    }
    let _services = (pipeline.ingest(), pipeline.processor());
    settle(&pipeline, &exchange, &ticks).await;
}

#[tokio::test]
async fn killing_the_processor_loses_and_doubles_nothing() {
    let (ticks, exchange, yaml) = market(2).await;
    let (pipeline, _kafka, cql) = Pipeline::proxied(&yaml).await;
    let _ingest = pipeline.ingest();
    for with_unwritten_rows in [false, true] {
        let processor = pipeline.processor();
        until("rows are being stored", async || processor.metric(STORED).await >= 1_000.0).await;
        if with_unwritten_rows {
            // For longer than the interval between commits, so that one sent too early would be seen.
            cql.stall();
            publish(&exchange, 4_000).await;
        }
        processor.kill();
        cql.cut();
        cql.restore();
    }
    let _processor = pipeline.processor();
    settle(&pipeline, &exchange, &ticks).await;
}

#[tokio::test]
async fn scaling_processors_from_one_to_three_to_two_loses_and_doubles_nothing() {
    let (ticks, exchange, yaml) = market(3).await;
    let pipeline = Pipeline::new(&yaml).await;
    let _ingest = pipeline.ingest();
    let mut processors = vec![pipeline.processor()];
    all_work(&processors).await;
    processors.extend([pipeline.processor(), pipeline.processor()]);
    all_work(&processors).await;
    processors.remove(0).terminate().await.success();
    all_work(&processors).await;
    settle(&pipeline, &exchange, &ticks).await;
}

/// Waits until each has an equal share of the partitions, and stores rows from it.
async fn all_work(processors: &[Program]) {
    for processor in processors {
        let share = PARTITIONS / processors.len() as f64;
        let assigned = async || processor.metric("feedlog_processor_assigned_partitions").await;
        until("the partitions are shared equally", async || assigned().await == share).await;
        let goal = processor.metric(STORED).await + 200.0;
        until("each processor stores rows", async || processor.metric(STORED).await >= goal).await;
    }
}
