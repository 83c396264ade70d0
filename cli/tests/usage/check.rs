//! `feedlog check`, and how commands name a server that is not there.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Folder;

const WRONG: &str = "name: my market
kafka: { broker: x }
feeds:
  a:
    websocket: { url: 'http://x' }
    retention: 7 parsecs
tables:
  t: { feed: a, columns: { p: decimel } }
  u: { feed: a, columns: { a: bigint, b: { expr: a + c } } }
  v: { feed: a, columns: { symbol: text }, key: simbol }
";

#[test]
fn every_mistake_comes_at_once_with_its_line_and_a_fix() {
    let folder = Folder::with(&[("feedlog.yaml", WRONG)]);
    let fixes = [
        "feedlog.yaml, line 2, kafka.broker: unknown key `broker`; did you mean `brokers`?",
        "starts with wss:// or ws://",
        "did you mean `decimal`?",
        "there is no column `c`",
        "did you mean `symbol`?",
    ];
    folder.call("check").is(2, &fixes);
    let report: Value = serde_json::from_str(&folder.call("check --json").is(2, &[])).unwrap();
    let lines: Value = report["problems"].as_array().unwrap().iter().map(|one| one["line"].clone()).collect();
    assert_eq!((&report["ok"], lines), (&json!(false), json!([1, 2, 5, 6, 8, 9, 10])));
}

#[test]
fn a_rule_of_stored_tables_does_not_bind_a_job() {
    let stored = "feeds: { a: { file: a.jsonl } }\ntables: { t: { feed: a, columns: { bucket: text } } }";
    let job = stored.replace("feed: a,", "feed: a, file: out.csv,");
    let folder = Folder::with(&[("stored.yaml", stored), ("job.yaml", &job), ("a.jsonl", "{}")]);
    folder.call("check -c stored.yaml").is(2, &["a column `bucket` of its own"]);
    folder.call("check -c job.yaml --connect").is(0, &["no mistakes", "files that match: 1"]);
    folder.call("check").is(2, &["cannot read the pipeline file feedlog.yaml", "feedlog init"]);
}

/// A pipeline whose servers and feeds are all at `address`.
fn all_at(address: &str) -> Folder {
    let pipeline = "kafka: { brokers: 'AT' }
cql: { nodes: 'AT' }
feeds:
  a: { websocket: 'ws://AT/?key=hunter2' }
  b: { poll: { url: 'http://AT/?key=hunter2', every: 1h } }
  c: { file: absent.jsonl }
tables: { t: { feed: a, columns: { n: bigint }, key: n } }";
    Folder::with(&[("feedlog.yaml", &pipeline.replace("AT", address)), ("a.jsonl", "{}")])
}

/// Far above the few seconds that it takes, and below the minutes that the client libraries would wait.
const SOON: Duration = Duration::from_secs(45);

#[test]
fn what_refuses_a_connection_is_named_without_its_secrets() {
    // Its port is bound, so nobody else can take it, and does not listen.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let outcome = all_at(&address).call("check --connect");
    assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
    let report = outcome.is(1, &["failed   feed c: no file matches"]);
    for subject in ["Kafka", "database", "feed a", "feed b"] {
        let line = report.lines().find(|line| line.starts_with(&format!("failed   {subject}: "))).unwrap();
        assert!(line.contains(&address) && line.contains("refused"), "{line}");
    }
}

#[test]
fn a_server_that_never_answers_is_named_soon_by_every_command() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let (folder, start) = (all_at(&address), Instant::now());
    std::thread::scope(|scope| {
        let reading = ["check --connect", "query t", "verify", "dlq list", "status", "tail a", "tune"];
        for arguments in reading.into_iter().chain(["replay", "load c a.jsonl", "provision"]) {
            scope.spawn(|| folder.call(arguments).is(1, &[&address]));
        }
    });
    assert!(start.elapsed() < SOON, "{:?}", start.elapsed());
}
