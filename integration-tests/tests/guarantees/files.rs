//! Every record of a file becomes one row, however often and in whatever pieces the file is read.

use std::fs;

use feedlog_integration_tests::{Pipeline, Record, until};

const APPENDED: &str = "feedlog_ingest_appended_messages_total";

fn yaml(kind: &str) -> String {
    format!(
        "
feeds:
  history: {{ format: csv, partitions: 3, csv: {{ names: [n, price] }}, {kind} }}
tables:
  trades:
    feed: history
    columns:
      file: {{ from: $source, type: text, store: false }}
      symbol: {{ expr: \"regexp_extract(file, '^[A-Z]+')\" }}
      n: bigint
      price: decimal
    key: symbol
"
    )
}

/// The rows, once the processors have committed all that is in the topic.
async fn settled(pipeline: &Pipeline) -> Vec<(String, i64, String)> {
    until("everything is processed", async || pipeline.lag("history").await == Some(0)).await;
    let mut rows = pipeline.select("symbol, n, CAST(price AS text)", "trades").await;
    rows.sort();
    rows
}

#[tokio::test]
async fn files_of_any_column_order_load_into_one_table_and_loading_again_adds_no_row() {
    let pipeline = Pipeline::new(&yaml("")).await;
    let files = [
        ("AAPL-1.csv", "n,price\n1,1.50\n1,1.50\n"),
        ("AAPL-2.csv", "n,price\n2,1.75\n1,1.50\n"),
        ("IBM.csv", "Price;N\r\n2.5;3\r\n"),
        ("MSFT.csv", "4,3.5\n"),
    ];
    files.iter().for_each(|(name, text)| fs::write(pipeline.dir().join(name), text).unwrap());
    let load = [&["load", "history"][..], &files.map(|(name, _)| name)].concat();
    let _processor = pipeline.processor();
    let expected = [("AAPL", 1, "1.50"); 3].into_iter().chain([
        ("AAPL", 2, "1.75"),
        ("IBM", 3, "2.5"),
        ("MSFT", 4, "3.5"),
    ]);
    let expected: Vec<_> =
        expected.map(|(symbol, n, price)| (symbol.to_owned(), n, price.to_owned())).collect();
    for (option, appended) in [(None, 6), (None, 0), (Some("--again"), 6)] {
        let arguments = [&load[..], &["--json"], option.as_slice()].concat();
        assert_eq!(pipeline.cli(&arguments).await.json()["appended"], appended);
        assert_eq!(settled(&pipeline).await, expected);
    }
}

#[tokio::test]
async fn a_crash_in_mid_file_resumes_from_the_confirmed_position() {
    const HALF: i64 = 10_000;
    let lines = |end: i64| (0..end).map(|n| format!("{n},{n}.25\n")).collect::<String>();
    let (pipeline, kafka, _cql) = Pipeline::proxied(&yaml("file: { path: '*.csv', watch: true }")).await;
    let file = pipeline.dir().join("AAPL.csv");
    fs::write(&file, lines(HALF)).unwrap();
    let ingest = pipeline.ingest().ready().await;
    let is_saved = |record: &Record| record.text().contains(&format!(r#"\"line\":{HALF},"#));
    until("the position is saved", async || pipeline.records("_state").await.iter().any(is_saved)).await;

    // It dies having read the second half, of which Kafka has confirmed nothing.
    kafka.stall();
    fs::write(pipeline.dir().join("next"), lines(2 * HALF)).unwrap();
    fs::rename(pipeline.dir().join("next"), &file).unwrap();
    let received = async || ingest.metric("feedlog_ingest_received_messages_total").await;
    until("more is read", async || received().await > HALF as f64).await;
    ingest.kill();
    kafka.cut();
    kafka.restore();

    let (ingest, _processor) = (pipeline.ingest().ready().await, pipeline.processor());
    pipeline.wait_for_rows("trades", 2 * HALF as u64).await;
    assert!(settled(&pipeline).await.into_iter().eq((0..2 * HALF).map(|n| (
        "AAPL".into(),
        n,
        format!("{n}.25")
    ))));
    assert_eq!(ingest.metric(APPENDED).await, HALF as f64, "the first half was not sent again");
}
