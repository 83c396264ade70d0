//! Values come back exact, in time order per key, through `query`, a plain driver and notifications.

use crate::trades::{file, process, start, trade};

#[tokio::test]
async fn query_streams_keys_and_ranges_across_buckets() {
    let (pipeline, _processor) = start(&file(1, "id: n, bucket: 10s, notify: true,", "price: decimal")).await;
    process(&pipeline, (0..35).rev().flat_map(|n| [trade("B", n), trade("=A", n)])).await;
    let query = async |arguments: &[&str]| {
        let text =
            pipeline.cli(&[&["query", "trades", "--format", "csv"], arguments].concat()).await.success();
        let pick = |line: &str| line.split(',').step_by(2).collect::<Vec<_>>().join(" ");
        text.lines().skip(1).map(pick).collect::<Vec<_>>()
    };
    let rows = |symbol: &str, numbers: std::ops::Range<i64>| {
        numbers.map(|n| format!("{symbol} {n}")).collect::<Vec<_>>()
    };
    assert_eq!(query(&[]).await, [rows("'=A", 0..35), rows("B", 0..35)].concat());
    let range = ["--from", "2027-01-01T00:00:08Z", "--to", "2027-01-01T00:00:21Z"];
    assert_eq!(query(&[&["--key", "B"], &range[..]].concat()).await, rows("B", 8..21));
    assert_eq!(query(&["--last", "1"]).await, ["'=A 34", "B 34"]);
    assert_eq!(query(&[&["--key", "B", "--last", "12"], &range[..]].concat()).await, rows("B", 9..21));
    assert!(query(&["--key", "C"]).await.is_empty());
    assert_eq!(pipeline.cli(&["query", "trade"]).await.code, Some(2));

    let (whole, unknown) = (pipeline.dir().join("b.tsv"), pipeline.dir().join("b.xlsx"));
    let export = async |path: &std::path::Path| {
        pipeline.cli(&["query", "trades", "--key", "B", "--output", path.to_str().unwrap()]).await
    };
    assert!(export(&whole).await.stderr.contains("wrote 35 rows"));
    let text = std::fs::read_to_string(whole).unwrap();
    assert_eq!(text.lines().last(), Some("B\t2027-01-01T00:00:34Z\t34\t1.50"));
    assert_eq!(export(&unknown).await.code, Some(2));

    let notices = pipeline.wait_for_records("trades.stored", 70).await;
    assert_eq!(notices[0].key.as_deref(), Some(&b"B"[..]));
    assert_eq!(notices[0].text(), r#"{"symbol":"B","time":"2027-01-01T00:00:34Z","n":34,"price":1.50}"#);
}

#[tokio::test]
async fn every_type_and_odd_name_comes_back_exact() {
    let yaml = r#"
feeds: { t: { partitions: 1 } }
tables:
  order:
    feed: t
    key: [key, 'Adj "Close"']
    time: from
    order: rank
    columns: { key: text, 'Adj "Close"': { from: c, type: decimal }, from: timestamp, rank: bigint, price: decimal,
               ratio: double, ok: boolean, day: date, at: time, ref: uuid }
"#;
    let (pipeline, _processor) = start(yaml).await;
    let row = |close: &str, ns: &str, rank: u8, price: &str| {
        format!(
            r#"{{"key":"k'; --","c":{close},"from":"1969-12-31T23:59:59.999{ns}Z","rank":{rank},"price":{price},"ratio":0.5,"ok":true,"day":"1901-02-03","at":"04:05:06.000000007","ref":"00000000-0000-4000-8000-000000000001"}}"#
        )
    };
    let messages = [
        row("1.0", "000002", 1, "0.12379999458789825"),
        row("1.00", "000001", 2, "1e-18"),
        row("1", "000001", 1, "-123456789012345678901234567890.123456789012345678901234567890"),
        row("1", "000003", 0, "null"),
    ];
    process(&pipeline, messages).await;
    let line = |ns: &str, rank: u8, price: &str| {
        format!(
            "k'; --,1,1969-12-31T23:59:59.999{ns}Z,{rank},{price},0.5,true,1901-02-03,04:05:06.000000007,00000000-0000-4000-8000-000000000001"
        )
    };
    let expected = [
        line("000001", 1, "-123456789012345678901234567890.123456789012345678901234567890"),
        line("000001", 2, "0.000000000000000001"),
        line("000002", 1, "0.12379999458789825"),
        line("000003", 0, ""),
    ];
    let query = ["query", "order", "--format", "csv", "--key"];
    for key in ["k'; --,1.000", "k'; --"] {
        let text = pipeline.cli(&[&query[..], &[key]].concat()).await.success();
        assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected);
    }
    let text = pipeline.cli(&[&query[..], &["k'; --", "--last", "3"]].concat()).await.success();
    assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected[1..]);
    let parquet = pipeline.dir().join("all.parquet");
    let refused = pipeline.cli(&["query", "order", "--output", parquet.to_str().unwrap()]).await;
    assert!(refused.stderr.contains("`scale`") && !parquet.exists(), "never rounded or in part: {refused:?}");
    let mut nanoseconds = pipeline.select::<(i64,)>("from_ns", "\"order\"").await;
    nanoseconds.sort_unstable();
    assert_eq!(nanoseconds, [(-999_999,), (-999_999,), (-999_998,), (-999_997,)]);
}
