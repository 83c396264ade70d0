//! A FIX session with QuickFIX/J: every message is stored once, and what it will not resend is on record.

use std::time::Duration;

use feedlog_integration_tests::{Pipeline, Proxy, QuickFixJ, free_address, until, within};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::presets::says_unready;

const LOGON: &str = "logon: { 553: me, 554: open-sesame }";
/// With no `id`, a row is identified by its message's id alone.
const TRADES: &str = "match: { 35: X }, each: '268', key: symbol, time: sent, columns: { \
    symbol: { from: '55' }, sent: { from: $.52, type: timestamp }, trade: { from: '278', type: bigint } }";

fn feed(name: &str, address: &str, extra: &str) -> String {
    format!(
        "  {name}: {{ fix: {{ connect: '{address}', sender: CLIENT, target: VENUE, {extra} }}, key: '55', partitions: 3 }}\n"
    )
}

fn one_feed(address: &str, extra: &str) -> String {
    format!("feeds:\n{}tables: {{ trades: {{ feed: venue, {TRADES} }} }}", feed("venue", address, extra))
}

pub async fn venue(pipeline: &Pipeline, address: &str, trades: u64, rate: u64, rest: &[&str]) -> QuickFixJ {
    let (trades, rate) = (trades.to_string(), rate.to_string());
    let arguments = [&[address.rsplit(':').next().unwrap(), &trades, &rate], rest].concat();
    let mut venue = QuickFixJ::start(pipeline.dir(), "Venue", &arguments).await;
    venue.wait_for("LISTENING", 1).await;
    venue
}

async fn stored_trades(pipeline: &Pipeline, table: &str) -> Vec<i64> {
    let mut trades: Vec<_> =
        pipeline.select("trade", table).await.into_iter().map(|(trade,)| trade).collect();
    trades.sort_unstable();
    trades
}

#[track_caller]
pub fn assert_no_reject(venue: &QuickFixJ) {
    let log = venue.log();
    let is_complaint =
        |line: &&str| ["35=3", "Reject", "too low", "nvalid"].iter().any(|words| line.contains(words));
    assert_eq!(log.lines().filter(is_complaint).collect::<Vec<_>>(), [""; 0]);
}

/// FEEDLOG_FIX_MESSAGES sets the number of messages, and with it the number of faults.
#[tokio::test]
async fn every_message_is_stored_once_through_kills_and_cuts() {
    let trades: u64 = std::env::var("FEEDLOG_FIX_MESSAGES").map_or(10_000, |count| count.parse().unwrap());
    let rate = (trades / 100).max(1000);
    let address = free_address();
    let proxy = Proxy::tcp(&address).await;
    let (pipeline, kafka, _cql) = Pipeline::proxied("").await;
    let settings = format!("{LOGON}, heartbeat: 5s, symbols: [SYM0, SYM1]");
    // Without a spool, the counterparty's resend is the only way back to what a crash took.
    let yaml = format!("spool: {{ enabled: false }}\n{}", one_feed(&proxy.address(), &settings));
    pipeline.rewrite(&yaml);
    let mut venue = venue(&pipeline, &address, trades, rate, &["Y", "FIX.4.4"]).await;
    let mut ingest = pipeline.ingest();
    let (mut random, mut faults) = (StdRng::seed_from_u64(trades), 0);
    while venue.count("PUBLISHED") == 0 || faults < 6 {
        venue.wait_for("LOGON", faults + 1).await;
        tokio::time::sleep(Duration::from_millis(random.random_range(0..2000))).await;
        faults += 1;
        if faults % 3 == 0 {
            proxy.cut();
            continue;
        } else if faults % 3 == 1 {
            // What ingest reads now is certain to die with it.
            kafka.stall();
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        ingest.kill();
        kafka.cut();
        kafka.restore();
        ingest = pipeline.ingest();
    }
    venue.wait_for("LOGON", faults + 1).await;
    let ingest = ingest.ready().await;
    let _processor = pipeline.processor().ready().await;
    // Counting a million rows in one request can outlast the database's time-out.
    let all_stored = async || {
        pipeline.lag("venue").await == Some(0)
            && stored_trades(&pipeline, "trades").await.len() as u64 >= trades
    };
    within(Duration::from_secs(120 + trades / 500), "all trades are stored", all_stored).await;
    ingest.terminate().await.success();
    until("all copies are stored", async || pipeline.lag("venue").await == Some(0)).await;

    let stored = stored_trades(&pipeline, "trades").await;
    assert!(stored.iter().copied().eq(1..=trades.cast_signed()), "{} rows", stored.len());
    assert_no_reject(&venue);
    let (records, resent) = (pipeline.scan("venue", (0, 0), |(records, resent), message| {
        let bytes = rdkafka::Message::payload(message).unwrap();
        *records += 1;
        *resent += u64::from(memchr::memmem::find(bytes, b"\x0143=Y\x01").is_some());
    }))
    .await;
    let (logons, subscribed) = (venue.count("LOGON"), venue.count("SUBSCRIBED SYM1"));
    let (kills, cuts) = (faults - faults / 3, faults / 3);
    eprintln!(
        "{trades} rows, {kills} kills, {cuts} cuts, {logons} logons, {records} records, {resent} resent"
    );
    assert!(resent > 0 && (2..=logons).contains(&subscribed));
}

#[tokio::test]
async fn each_version_logs_on_subscribes_and_resumes_and_a_drop_copy_is_complete() {
    let address = free_address();
    let sessions = [
        ("a", "FIX.4.2", "logon: { 95: 11, 96: open-sesame }"),
        ("b", "FIX.4.4", LOGON),
        ("c", "FIXT.1.1", LOGON),
    ];
    let yaml = |symbols: &str| {
        let feeds = sessions.map(|(name, version, logon)| {
            feed(name, &address, &format!("version: {version}, {logon}, heartbeat: 5s, symbols: {symbols}"))
        });
        let tables = sessions.map(|(name, ..)| format!("  {name}: {{ feed: {name}, {TRADES} }}\n"));
        format!("feeds:\n{}tables:\n{}", feeds.concat(), tables.concat())
    };
    let pipeline = Pipeline::new(&yaml("[SYM0]")).await;
    let mut venue = venue(&pipeline, &address, 200, 50, &["Y", "FIX.4.2", "FIX.4.4", "FIXT.1.1"]).await;
    let (ingest, _processor) = (pipeline.ingest(), pipeline.processor());
    venue.wait_for("SUBSCRIBED SYM0", 3).await;
    ingest.terminate().await.success();
    assert_eq!(venue.count("RECEIVED 35=5"), 3);
    venue.wait_for("PUBLISHED", 3).await;

    pipeline.rewrite(&yaml("[]"));
    let _ingest = pipeline.ingest();
    for (name, ..) in sessions {
        pipeline.wait_for_rows(name, 200).await;
        assert_eq!(stored_trades(&pipeline, name).await, Vec::from_iter(1..=200));
    }
    until("verify vouches for all", async || pipeline.cli(&["verify"]).await.code == Some(0)).await;
    assert_eq!(venue.count("SENT 35=2"), 0, "a clean stop leaves no gap in our numbers");
    assert_no_reject(&venue);
}

#[tokio::test]
async fn refusals_are_reported_and_what_is_not_resent_is_on_record() {
    let address = free_address();
    let pipeline = Pipeline::new(&one_feed(&address, "logon: { 554: wrong-secret }")).await;
    let mut venue = venue(&pipeline, &address, 300, 50, &["N", "FIX.4.4"]).await;
    let _processor = pipeline.processor();
    let mistyped = one_feed(&address, &format!("{LOGON}, heartbeat: 5s, symbols: [SYM0, TYPO]"));
    for reason in ["refused the logon: \"password <secret> is not valid\"", "to TYPO: \"no such symbol\""] {
        let ingest = pipeline.ingest();
        says_unready(&ingest, reason).await;
        let log = ingest.terminate().await.stderr;
        assert!(
            log.contains(reason) && !log.contains("wrong-secret") && !log.contains("open-sesame"),
            "{log}"
        );
        pipeline.rewrite(&mistyped);
    }
    venue.wait_for("PUBLISHED", 1).await;

    let verify = async |arguments: &[&str]| pipeline.cli(&[&["verify", "--json"], arguments].concat()).await;
    let skipped = async || verify(&[]).await.json()["skipped"].as_array().unwrap().clone();
    let before = skipped().await.len();
    pipeline.rewrite(&one_feed(&address, &format!("{LOGON}, heartbeat: 5s")));
    let ingest = pipeline.ingest();
    until("the gap-fill is on record", async || skipped().await.len() > before).await;
    ingest.kill();
    let range = skipped().await.pop().unwrap();
    let missing = 300 - stored_trades(&pipeline, "trades").await.len() as u64;
    assert!(
        missing > 0 && range["last"].as_u64().unwrap() + 1 - range["first"].as_u64().unwrap() == missing,
        "{range}"
    );

    pipeline.rewrite(&one_feed(&address, &format!("{LOGON}, heartbeat: 5s, reset: {{ once: now }}")));
    let _ingest = pipeline.ingest();
    until("the reset is on record", async || skipped().await.last().unwrap()["last"].is_null()).await;
    let report = pipeline.cli(&["verify"]).await;
    assert!(report.code == Some(1) && report.stdout.contains("a reset destroyed"), "{report:?}");
    verify(&["--accept", "skipped"]).await;
    until("verify vouches for the rest", async || verify(&[]).await.code == Some(0)).await;
    assert!(skipped().await.iter().all(|range| range["accepted"] == true));

    assert_eq!(venue.count("SENT 35=3"), 0);
    for topic in ["venue", "_state"] {
        let records = pipeline.records(topic).await;
        let all = format!("{:?}", Vec::from_iter(records.iter().map(|record| record.text())));
        assert!(!records.is_empty() && !all.contains("wrong-secret") && !all.contains("open-sesame"));
    }
}
