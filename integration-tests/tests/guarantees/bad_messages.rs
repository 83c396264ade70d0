//! A malformed, oversize or too deeply nested message is refused or dead-lettered, and its neighbours are stored.

use feedlog_integration_tests::{Config, Content, Exchange, Pipeline, Record, free_address, post};

const LIMIT_BYTES: usize = 8 << 20;
const TABLE: &str = "tables: { events: { feed: input, id: n, columns: { n: bigint } } }";

fn good(n: i64) -> String {
    format!(r#"{{"n":{n}}}"#)
}

/// A message of exactly `bytes` bytes.
fn padded(n: i64, bytes: usize) -> String {
    let head = format!(r#"{{"n":{n},"pad":""#);
    format!(r#"{head}{}"}}"#, "x".repeat(bytes - head.len() - 2))
}

/// A message that nests `levels` deep, counting itself.
fn nested(n: i64, levels: usize) -> String {
    format!(r#"{{"n":{n},"deep":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
}

async fn assert_stored(pipeline: &Pipeline, expected: &[i64]) {
    pipeline.wait_for_rows("events", expected.len() as u64).await;
    let mut stored: Vec<_> =
        pipeline.select::<(i64,)>("n", "events").await.into_iter().map(|row| row.0).collect();
    stored.sort_unstable();
    assert_eq!(stored, expected);
}

fn description(letter: &Record) -> String {
    let (_, json) = letter.headers.iter().find(|(name, _)| name == "feedlog-dead-letter").unwrap();
    String::from_utf8(json.clone()).unwrap()
}

#[tokio::test]
async fn a_feed_that_cannot_be_answered_gets_dead_letters() {
    let truncated = r#"{"n":101,"price":"#.to_owned();
    let mistyped = r#"{"n":"one hundred"}"#.to_owned();
    let too_deep = nested(102, 129);
    let far_too_deep = nested(103, 100_000);
    let large_and_broken = padded(104, LIMIT_BYTES).replace("\"}", "xx");
    let bad = [truncated, mistyped, too_deep, far_too_deep, large_and_broken];

    let mut frames = vec![nested(1, 128), padded(105, LIMIT_BYTES + 1), padded(2, LIMIT_BYTES)];
    frames.extend(bad.iter().zip(3..).flat_map(|(bad, n)| [bad.clone(), good(n)]));
    let exchange = Exchange::start(Config::new(Content::Recording { frames, rate: 1_000 })).await.unwrap();
    let feed = format!("feeds: {{ input: {{ websocket: '{}', partitions: 1 }} }}", exchange.url());
    let pipeline = Pipeline::new(&format!("{feed}\n{TABLE}")).await;
    let _services = (pipeline.ingest(), pipeline.processor());

    assert_stored(&pipeline, &[1, 2, 3, 4, 5, 6, 7]).await;
    let mut letters = pipeline.wait_for_records("_dead-letters", bad.len() + 1).await;
    for message in &bad {
        let letter = letters.iter().position(|letter| letter.value == message.as_bytes());
        let letter = letters.remove(letter.unwrap_or_else(|| panic!("no dead letter holds {message:.40}")));
        let description = description(&letter);
        assert!(description.contains("reason") && description.contains("input"), "{description}");
        assert!(
            !message.contains("deep") || description.contains("128"),
            "the limit is named: {description}"
        );
    }
    let [refusal] = &letters[..] else { panic!("{} dead letters are left", letters.len()) };
    let description = description(refusal);
    assert!(description.contains("8MiB") || description.contains(&LIMIT_BYTES.to_string()), "{description}");
    assert_eq!(exchange.counts().subscriptions, 1, "the connection outlasts them all");
}

#[tokio::test]
async fn a_sender_that_can_be_answered_is_told_the_limit() {
    let address = free_address();
    let feed = format!("feeds: {{ input: {{ http: {{ listen: '{address}' }}, partitions: 1 }} }}");
    let pipeline = Pipeline::new(&format!("{feed}\n{TABLE}")).await;
    let _services = (pipeline.processor(), pipeline.ingest().ready().await);
    let send = async |body: String| post(&format!("http://{address}/feeds/input"), &[], body).await.unwrap();

    assert_eq!(send(good(1)).await.status, 200);
    let refusal = send(padded(101, LIMIT_BYTES + 1)).await;
    assert_eq!(refusal.status, 413);
    assert!(refusal.body.contains("8MiB") || refusal.body.contains(&LIMIT_BYTES.to_string()), "{refusal:?}");
    assert_eq!(send("{broken".into()).await.status, 200, "bytes that do not parse are still appended");
    assert_eq!(send(good(2)).await.status, 200);

    assert_stored(&pipeline, &[1, 2]).await;
    let letters = pipeline.wait_for_records("_dead-letters", 1).await;
    assert_eq!(letters.iter().map(Record::text).collect::<Vec<_>>(), ["{broken"]);
}
