//! While Kafka is away a feed that cannot wait is still read, and what the spool cannot save is blind time.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use feedlog_integration_tests::{Config, Exchange, Pipeline, Program, Ticks, unacknowledged_feed, until};

const RECEIVED: &str = "feedlog_ingest_received_messages_total";
const APPENDED: &str = "feedlog_ingest_appended_messages_total";
const SPOOLED: &str = "feedlog_ingest_spool_bytes";

/// An exchange that cancels a subscriber who is two seconds behind.
async fn market(rate: u64, keys: &str) -> (Exchange, String) {
    let config = Config { buffer: 2 * rate, ..Config::ticks(&Ticks::new(1, 8, rate)) };
    let exchange = Exchange::start(config).await.unwrap();
    let yaml = format!("feeds: {{ ticks: {{ {keys} {} }} }}", unacknowledged_feed(&exchange.url()));
    (exchange, yaml)
}

async fn reaches(ingest: &Program, metric: &str, value: f64) {
    until(&format!("{metric} reaches {value}"), async || ingest.metric(metric).await >= value).await;
}

/// The positions in the topic, each once. Every symbol's first copies must be in order.
async fn positions(pipeline: &Pipeline) -> Vec<u64> {
    let (mut latest, mut positions) = (BTreeMap::new(), std::collections::BTreeSet::new());
    for record in pipeline.records("ticks").await {
        if let Some(position) = record.json()["position"].as_u64()
            && positions.insert(position)
        {
            assert!(latest.insert(record.key, position) < Some(position), "{position} is out of order");
        }
    }
    positions.into_iter().collect()
}

/// The recorded capture intervals, in order.
async fn captured(pipeline: &Pipeline) -> Vec<RangeInclusive<i64>> {
    let records = pipeline.records("_state").await;
    let times = |record: serde_json::Value| Some((record["from_ns"].as_i64()?, record["to_ns"].as_i64()?));
    let latest: BTreeMap<_, _> =
        records.iter().filter_map(|record| times(record.json()["record"].take())).collect();
    latest.into_iter().map(|(from_ns, to_ns)| from_ns..=to_ns).collect()
}

fn now_ns() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as i64
}

#[tokio::test]
async fn a_source_that_drops_slow_readers_never_drops_us_and_all_arrives_in_order() {
    let (exchange, yaml) = market(10_000, "queue: 1MiB,").await;
    let (pipeline, kafka, _cql) = Pipeline::proxied(&yaml).await;
    let ingest = pipeline.ingest();
    reaches(&ingest, APPENDED, 5_000.0).await;
    kafka.down();
    reaches(&ingest, SPOOLED, 25e6).await;
    assert!(ingest.metric("feedlog_ingest_queued_bytes").await < 20e6);
    assert!(ingest.log().contains("Kafka has confirmed nothing"), "{}", ingest.log());
    kafka.restore();
    reaches(&ingest, APPENDED, 50_000.0).await;
    let last = exchange.close_market();
    reaches(&ingest, APPENDED, last as f64).await;
    until("the spool is empty", async || ingest.metric(SPOOLED).await == 0.0).await;
    ingest.ready().await.terminate().await.success();
    assert_eq!((exchange.counts().cancelled, exchange.counts().subscriptions), (0, 1));
    assert_eq!(pipeline.records("ticks").await.len() as u64, last);
    assert!(positions(&pipeline).await.into_iter().eq(1..=last));
}

#[tokio::test]
async fn ingest_starts_and_stops_without_kafka_and_the_next_run_appends_messages_and_intervals() {
    let (exchange, yaml) = market(1_000, "").await;
    let (pipeline, kafka, _cql) = Pipeline::proxied(&yaml).await;
    kafka.down();
    let ingest = pipeline.ingest();
    reaches(&ingest, RECEIVED, 3_000.0).await;
    let (last, closed_ns) = (exchange.close_market(), now_ns());
    reaches(&ingest, RECEIVED, last as f64).await;
    assert!(ingest.terminate().await.stderr.contains("wait in the spool"));

    kafka.restore();
    let ingest = pipeline.ingest();
    reaches(&ingest, APPENDED, last as f64).await;
    ingest.terminate().await.success();
    assert!(positions(&pipeline).await.into_iter().eq(1..=last));
    assert!(*captured(&pipeline).await[0].start() < closed_ns - 1_000_000_000);
}

#[tokio::test]
async fn after_a_kill_a_damaged_spool_gives_what_is_intact_and_vouches_for_no_more() {
    let (exchange, yaml) = market(1_000, "").await;
    let (pipeline, kafka, _cql) = Pipeline::proxied(&yaml).await;
    kafka.down();
    let ingest = pipeline.ingest();
    reaches(&ingest, RECEIVED, 6_000.0).await;
    let last = exchange.close_market();
    reaches(&ingest, RECEIVED, last as f64).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    ingest.kill();
    let folder = pipeline.dir().join("state/feedlog").join(&pipeline.name).join("0/ticks");
    let segment = folder.join("00000000000000000001.spool");
    let mut bytes = std::fs::read(&segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 2_000].fill(0);
    std::fs::write(&segment, bytes).unwrap();

    kafka.restore();
    let ingest = pipeline.ingest().ready().await;
    reaches(&ingest, "feedlog_ingest_spool_damages_total", 1.0).await;
    ingest.terminate().await.success();
    assert_eq!(std::fs::read_dir(folder.join("damaged")).unwrap().count(), 1);
    let positions = positions(&pipeline).await;
    let holes = positions.windows(2).filter(|pair| pair[0] + 1 != pair[1]).count();
    assert_eq!((positions[0], holes, positions.last()), (1, 1, Some(&last)));
    assert_lost_only_when_blind(&pipeline).await;
}

#[tokio::test]
async fn a_full_spool_alerts_and_what_it_costs_is_blind_time() {
    let (exchange, yaml) = market(10_000, "queue: 1MiB,").await;
    let (pipeline, kafka, _cql) = Pipeline::proxied(&format!("spool: {{ max_size: 1MiB }}\n{yaml}")).await;
    let ingest = pipeline.ingest();
    until("an interval is on record", async || !captured(&pipeline).await.is_empty()).await;
    kafka.stall();
    reaches(&ingest, "feedlog_ingest_spool_full", 1.0).await;
    until("the exchange gives up on us", async || exchange.counts().cancelled > 0).await;
    assert!(ingest.metric(SPOOLED).await <= 1_048_576.0 && ingest.log().contains("spool.max_size"));
    let restored_ns = now_ns();
    kafka.restore();
    let resumed = async || captured(&pipeline).await.iter().any(|interval| *interval.start() > restored_ns);
    until("capture goes on", resumed).await;
    ingest.ready().await.terminate().await.success();
    assert_lost_only_when_blind(&pipeline).await;
}

/// The topic has a hole, and no capture interval spans one.
async fn assert_lost_only_when_blind(pipeline: &Pipeline) {
    let visit = |times: &mut BTreeMap<u64, i64>, record: &rdkafka::message::BorrowedMessage<'_>| {
        use rdkafka::Message;
        let tick: serde_json::Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
        times.extend(tick["position"].as_u64().zip(record.timestamp().to_millis()));
    };
    let received_ms: Vec<_> = pipeline.scan("ticks", BTreeMap::new(), visit).await.into_iter().collect();
    let holes: Vec<_> = received_ms.windows(2).filter(|pair| pair[0].0 + 1 != pair[1].0).collect();
    let intervals = captured(pipeline).await;
    assert!(!holes.is_empty() && intervals.len() > 1, "{holes:?} {intervals:?}");
    for hole in holes {
        let middle_ns = (hole[0].1 + hole[1].1) * 500_000;
        assert!(!intervals.iter().any(|interval| interval.contains(&middle_ns)), "{hole:?} in {intervals:?}");
    }
}
