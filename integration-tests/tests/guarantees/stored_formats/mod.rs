//! What an earlier release stored opens whole, and the same input still gives the same identities.
//!
//! `version-1` holds what release 0.1.0 left in Kafka and the database after ingest read `trades.csv`,
//! `feedlog load` took `books.jsonl`, and the gap of `A` was accepted. `{name}` and `{dir}` stand for the
//! pipeline's name and folder. Never change it: add a folder.

use std::fs;
use std::path::Path;

use feedlog_integration_tests::{Pipeline, until};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::util::Timeout;
use serde_json::{Value, json};

use crate::trades::{each, verify};

fn fixture(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guarantees/stored_formats/version-1");
    fs::read_to_string(folder.join(name)).unwrap()
}

async fn restore(pipeline: &Pipeline) {
    for statement in fixture("keyspace.cql").replace("{name}", &pipeline.name).split_terminator(";\n") {
        pipeline.session().await.query_unpaged(statement, ()).await.unwrap();
    }
    for topic in ["history", "books", "_state", "_dead-letters"] {
        pipeline.create_topic(topic, 1).await;
    }
    let producer: FutureProducer = pipeline.servers.kafka_client().create().unwrap();
    let topics = fixture("topics.jsonl").replace("{name}", &pipeline.name);
    for line in topics.replace("{dir}", pipeline.dir().canonicalize().unwrap().to_str().unwrap()).lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| record[field].as_str();
        let envelope = text("feedlog").map(|header| hex::decode(header).unwrap());
        let headers =
            [("feedlog", envelope.as_deref()), ("feedlog-dead-letter", text("note").map(str::as_bytes))];
        let headers = headers.into_iter().filter(|(_, value)| value.is_some());
        let headers =
            headers.fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
        let topic = pipeline.topic(text("topic").unwrap());
        let record = FutureRecord { key: text("key"), payload: text("value"), ..FutureRecord::to(&topic) };
        producer.send(record.headers(headers), Timeout::Never).await.unwrap();
    }
}

async fn has_all_that_was_stored(pipeline: &Pipeline) {
    let mut rows = String::new();
    for table in ["trades", "levels"] {
        rows += &pipeline.cli(&["query", table, "--format", "jsonl"]).await.success();
    }
    assert_eq!(rows, fixture("rows.jsonl"));
    let report = verify(pipeline, &["--deep"]).await;
    let gaps = ["first", "last", "accepted"].map(|field| each(&report["gaps"], field));
    assert_eq!(gaps, [json!([3, 2]), json!([4, 3]), json!([true, false])], "{report}");
    let deep = &report["deep"];
    assert_eq!([&report["dead_letters"], &deep["missing"], &deep["different"]], [1, 0, 0], "{report}");
}

#[tokio::test]
async fn version_1_opens_and_the_same_input_adds_no_row() {
    let pipeline = Pipeline::new(&fixture("pipeline.yaml")).await;
    restore(&pipeline).await;
    has_all_that_was_stored(&pipeline).await;

    let history = fixture("trades.csv");
    fs::write(pipeline.dir().join("trades.csv"), history.clone() + history.lines().last().unwrap()).unwrap();
    let _ingest = pipeline.ingest();
    let appended = pipeline.wait_for_records("history", 6).await;
    assert_eq!(appended[5].value, appended[4].value, "ingest goes on from the stored position");

    fs::write(pipeline.dir().join("books.jsonl"), fixture("books.jsonl")).unwrap();
    pipeline.cli(&["load", "books", "books.jsonl"]).await.success();
    let _processor = pipeline.processor();
    for feed in ["history", "books"] {
        until("the whole log is processed again", async || pipeline.lag(feed).await == Some(0)).await;
    }
    has_all_that_was_stored(&pipeline).await;
}

#[tokio::test]
async fn a_version_1_dead_letter_can_be_redriven() {
    let mended =
        "lots: { from: 1, type: decimal, store: false }\n      size: { expr: 'CAST(ceil(lots) AS bigint)' }";
    let pipeline =
        Pipeline::new(&fixture("pipeline.yaml").replace("size: { from: 1, type: bigint }", mended)).await;
    restore(&pipeline).await;
    let redriven = pipeline.cli(&["dlq", "redrive", "--json"]).await.json();
    assert_eq!(redriven, json!({ "resolved": 1, "still_failing": 0 }));
    assert_eq!(pipeline.count("levels").await, Some(5));
}
