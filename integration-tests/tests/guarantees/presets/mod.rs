//! Each preset, as `feedlog init` writes it, against a stand-in that enforces its venue's rules.
//!
//! Nothing is changed in the file but the venue's addresses, and the name and servers that every test has.

mod binance;
mod bybit;
mod coinbase;
mod fix;
mod kraken;
mod market;
mod okx;
mod rules;
mod venue;

use std::collections::BTreeSet;
use std::fs;

use bigdecimal::BigDecimal;
use feedlog_integration_tests::{Pipeline, Program, get, sample, until};
use market::Event;
use rules::{KeepAlive, Rules};
use serde_json::{Value, json};
use venue::Venue;

const COLUMNS: &str = "symbol,time,trade_id,side,price,size";

/// The feeds and tables that `feedlog init` writes.
async fn init(arguments: &[&str]) -> String {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Program::command("feedlog", dir.path());
    Program::spawn(command.arg("init").args(arguments)).finish().await.success();
    let file = fs::read_to_string(dir.path().join("feedlog.yaml")).unwrap();
    file[file.find("\nfeeds:").unwrap()..].to_owned()
}

async fn pointed_at(venue: &Venue, arguments: &[&str]) -> Pipeline {
    let file = init(&[&[venue.rules.preset], arguments].concat()).await;
    let swaps = venue.rules.origins.iter().zip(&venue.origins);
    let file = swaps.fold(file, |file, (real, local)| file.replace(real, local));
    assert_eq!(file.matches("://").count(), file.matches("://127.0.0.1:").count(), "{file}");
    Pipeline::new(&file).await
}

/// Both services, recording all of a venue's symbols.
struct Recorder {
    ingest: Program,
    _processor: Program,
    pipeline: Pipeline,
    venue: Venue,
}

impl Recorder {
    async fn start(rules: Rules, options: &[&str]) -> Self {
        let venue = Venue::open(rules).await;
        let pipeline = pointed_at(&venue, &[rules.symbols, options].concat()).await;
        Self { ingest: pipeline.ingest(), _processor: pipeline.processor(), pipeline, venue }
    }

    /// A table's header and its rows, sorted, as CSV.
    async fn query(&self, table: &str) -> (String, BTreeSet<String>) {
        let csv = self.pipeline.cli(&["query", table, "--format", "csv"]).await.success();
        let mut lines = csv.lines().map(String::from);
        (lines.next().unwrap(), lines.collect())
    }

    async fn verify(&self) -> Value {
        crate::trades::verify(&self.pipeline, &[]).await
    }

    /// Checks that no rule was broken, and that nothing the venue said became a dead letter.
    async fn finish(self) {
        self.venue.until("all is well", |_| true).await;
        self.ingest.ready().await.terminate().await.success();
        let feed = self.venue.rules.preset;
        until("all is consumed", async || self.pipeline.lag(feed).await == Some(0)).await;
        let dead_letters = self.pipeline.records("_dead-letters").await;
        assert!(dead_letters.is_empty(), "{:?}", dead_letters[0]);
    }
}

/// How many trades of each symbol happen between two connections, and what becomes of them.
#[derive(Clone, Copy)]
enum Outage {
    Healed(u64),
    Lost(u64),
}

/// Records through an outage, and compares every cell. `spell` gives a trade's time and id as they are stored.
async fn check_trades(rules: Rules, outage: Outage, spell: fn(Event) -> (String, String)) {
    let recorder = Recorder::start(rules, &[]).await;
    let Recorder { venue, pipeline, .. } = &recorder;
    let (Outage::Healed(missed) | Outage::Lost(missed)) = outage;
    let (symbols, is_healed) = (rules.symbols.len() as u64, matches!(outage, Outage::Healed(_)));
    venue.subscribed(1).await;
    venue.publish(10);
    pipeline.wait_for_rows("trades", 10 * symbols).await;
    until("capture is on record", async || {
        venue.publish(1);
        recorder.verify().await["never_captured"] == json!([])
    })
    .await;

    let before = venue.books().last;
    venue.cut();
    venue.withhold(missed);
    venue.subscribed(2).await;
    until("verify knows of the outage", async || {
        venue.publish(1);
        let report = recorder.verify().await;
        let ended = report[if is_healed { "cleared" } else { "blind" }].as_array().unwrap().iter();
        ended.filter(|interval| interval["ongoing"] == false).count() > 0 && report["complete"] == is_healed
    })
    .await;
    let wants_pings = !matches!(rules.keep_alive, KeepAlive::Heartbeat(_));
    venue.until("the connection is kept alive", |books| books.kept_alive > 0 || !wants_pings).await;

    let events =
        (1..=venue.books().last).filter(|n| is_healed || !(before + 1..=before + missed).contains(n));
    let row = |symbol: &str, event: Event| {
        let (time, id) = spell(event);
        format!("{symbol},{time},{id},{},{},{}", event.taker(), event.price(), event.size())
    };
    let expected: BTreeSet<_> =
        events.flat_map(|n| rules.symbols.iter().map(move |symbol| row(symbol, Event(n)))).collect();
    pipeline.wait_for_rows("trades", expected.len() as u64).await;
    let (header, rows) = recorder.query("trades").await;
    assert_eq!(header, COLUMNS);
    assert_eq!(Vec::from_iter(rows.symmetric_difference(&expected).take(4)), [""; 0]);
    assert_eq!(venue.books().connections.len(), 2);
    recorder.finish().await;
}

pub async fn says_unready(ingest: &Program, words: &str) {
    let url = ingest.admin_url("/readyz");
    let says = async || get(&url).await.is_ok_and(|reply| reply.status == 503 && reply.body.contains(words));
    until(&format!("/readyz says {words}"), says).await;
    assert!(ingest.log().contains(words), "{}", ingest.log());
}

/// Asks for `symbols`, which the venue turns down with `words`.
async fn check_refusal(rules: Rules, symbols: &[&str], words: &str) {
    let venue = Venue::open(rules).await;
    let pipeline = pointed_at(&venue, symbols).await;
    says_unready(&pipeline.ingest(), words).await;
    venue.until("all is well", |_| true).await;
}

/// A recording's frames, and what the samples expect of it.
fn recording(venue: &str) -> Option<(Vec<String>, Value)> {
    let name = format!("websocket/{venue}.jsonl");
    let frames = fs::read_to_string(sample(&name)?).unwrap().lines().map(String::from).collect();
    let mut expected: Value = serde_json::from_slice(&fs::read(sample("expected.json")?).unwrap()).unwrap();
    Some((frames, expected[name].take()))
}

/// Plays the venue's recording. `buys` counts a frame's trades whose taker bought.
async fn check_recording(rules: Rules, buys: impl Fn(&Value) -> usize) {
    let Some((frames, expected)) = recording(rules.preset) else { return };
    let buys: usize = frames.iter().map(|frame| buys(&serde_json::from_str(frame).unwrap())).sum();
    let recorder = Recorder::start(rules, &[]).await;
    recorder.venue.subscribed(1).await;
    recorder.venue.say(frames);
    recorder.pipeline.wait_for_rows("trades", expected["distinct_trades"].as_u64().unwrap()).await;

    let (_, rows) = recorder.query("trades").await;
    let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.split(','))));
    let number = |text: &str| text.parse::<BigDecimal>().unwrap();
    let sum = |name: &str| number(expected[name].as_str().unwrap());
    assert_eq!(expected["symbols"], BTreeSet::from_iter(rows.iter().map(|row| row[0])).len());
    assert_eq!(rows.iter().filter(|row| row[3] == "buy").count(), buys);
    assert_eq!(rows.iter().map(|row| number(row[4])).sum::<BigDecimal>(), sum("sum_price"));
    let notional: BigDecimal = rows.iter().map(|row| number(row[4]) * number(row[5])).sum();
    assert_eq!(notional, sum("sum_price_times_size"));
    assert_eq!(recorder.verify().await["gaps"], expected["gaps"]);
    recorder.finish().await;
}
