//! Ingest without Kafka: a long outage under load, and how fast a spool drains.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use feedlog_integration_tests::{
    Config, Exchange, OwnServers, Pipeline, Proxy, Servers, Ticks, cpu_seconds, unacknowledged_feed, within,
};
use rdkafka::Message;

use crate::append::{Log, Meeting, Wire};
use crate::figures::{Entry, Measure, Role, Samples};
use crate::market::{Market, Shape};
use crate::race::{Pace, until_counted};
use crate::rig::{PATIENCE, Rig};

const RATE: u64 = 50_000;
const APPENDED: &str = "feedlog_ingest_appended_messages_total";

/// The last trade of each key, and how many did not follow the one before.
#[derive(Default)]
struct Order {
    last: HashMap<Vec<u8>, u64>,
    faults: u64,
}

/// The exchange cannot resend, and cancels a subscriber who is two seconds behind. The broker is stopped, so
/// this has servers of its own.
pub async fn run(rig: &Rig) -> Result<Vec<Entry>> {
    let mut servers = OwnServers::start(1).await;
    servers.database.kill();
    let exchange =
        Exchange::start(Config { buffer: 2 * RATE, ..Config::ticks(&Ticks::new(1, 64, RATE)) }).await?;
    let yaml = format!("feeds: {{ ticks: {{ {} }} }}", unacknowledged_feed(&exchange.url()));
    let pipeline = Pipeline::on(Servers::of(&servers), &yaml);
    let ingest = rig.service(&pipeline, "feedlog-ingest").await;
    let appended = async || ingest.metric(APPENDED).await as u64;
    within(PATIENCE, "messages flow", async || appended().await > 10 * RATE).await;

    servers.brokers[0].stop().await;
    tokio::time::sleep(rig.seconds(300.0)).await;
    let mut samples = Samples::default();
    samples.add(Measure::SpoolMib, ingest.metric("feedlog_ingest_spool_bytes").await / f64::from(1 << 20));
    servers.brokers[0].start().await?;
    let (back, before) = (Instant::now(), appended().await);
    within(PATIENCE * 2, "the spool has drained", async || {
        appended().await + RATE > exchange.counts().published
    })
    .await;
    samples
        .add(Measure::MessagesPerSecond, (appended().await - before) as f64 / back.elapsed().as_secs_f64());
    let total = exchange.close_market();
    until_counted(total, async || Ok(appended().await)).await?;

    let counts = exchange.counts();
    ensure!((counts.cancelled, counts.subscriptions) == (0, 1), "the exchange cancelled the subscription");
    let order = pipeline.scan("ticks", Order::default(), |order, record| {
        let tick: serde_json::Value =
            serde_json::from_slice(record.payload().unwrap_or_default()).unwrap_or_default();
        let last = order.last.entry(record.key().unwrap_or_default().into()).or_default();
        *last += 1;
        order.faults += u64::from(tick["trade_id"] != *last);
    });
    let Order { last, faults } = order.await;
    let found: u64 = last.values().sum();
    ensure!((found, faults) == (total, 0), "Kafka has {found} of {total} messages, {faults} out of place");
    eprintln!("outage: Kafka has all {total} messages, each once and in order");
    Ok(vec![samples.add_peak(ingest.peak_memory_bytes()).entry("ingest, catching up", Role::Feedlog)])
}

/// One run of ingest fills its spool behind a dead proxy, and the next is timed from its start.
pub async fn drain(rig: &Rig) -> Result<Vec<Entry>> {
    let (pipeline, shape, mut samples) = (rig.pipeline().await?, Shape::PLAIN, Samples::default());
    let nowhere = Proxy::kafka(pipeline.servers.kafka.split(',').next().context("no broker")?).await;
    nowhere.down();
    pipeline.create_topic("ticks", shape.partitions).await;
    let (log, mut market) = (Log::new(&pipeline, "ticks", shape.partitions)?, Market::new(shape));
    let block = Wire::Lines.frame((0..shape.block_messages()).map(|_| market.message().1));
    let blocks = rig.scaled(200.0) as u64;
    let count = blocks * shape.block_messages();
    for round in 1..=Pace::sweep(rig).rounds as u64 {
        let meeting = Meeting::new(Wire::Lines, pipeline.dir()).await?;
        pipeline.rewrite(&shape.pipeline_file(&meeting.source()));
        let filling =
            pipeline.service(rig.command(&pipeline, "feedlog-ingest").args(["--kafka", &nowhere.address()]));
        let mut sender = meeting.meet().await?;
        sender.send(&block, blocks).await?;
        until_counted(count, async || {
            Ok(filling.metric("feedlog_ingest_received_messages_total").await as u64)
        })
        .await?;
        filling.terminate().await;

        let started = Instant::now();
        let draining = pipeline.service(&mut rig.command(&pipeline, "feedlog-ingest"));
        log.until_it_has(round * count).await?;
        samples.add(Measure::MessagesPerSecond, count as f64 / started.elapsed().as_secs_f64());
        samples.add(Measure::CpuUsPerMessage, cpu_seconds(draining.pid()) * 1e6 / count as f64);
        samples.add_peak(draining.peak_memory_bytes());
        draining.terminate().await;
    }
    rig.discard(pipeline).await?;
    Ok(vec![samples.entry("feedlog", Role::Feedlog)])
}
