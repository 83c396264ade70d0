//! What ingest fetches itself: polled pages behind a cursor that lives in Kafka, missing ranges, and beacons.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use feedlog_integration_tests::{Pipeline, TRADES_TABLE, until};
use rdkafka::producer::{FutureProducer, FutureRecord};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// Answers each request's target with a status line's end, headers and a body. Returns its URL.
pub async fn serve(mut answer: impl FnMut(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).await.is_ok_and(|length| length > 2) {}
            if let Some(target) = head.split(' ').nth(1) {
                let _ = stream.write_all(format!("HTTP/1.0 {}", answer(target)).as_bytes()).await;
            }
        }
    });
    url
}

/// Serves pages `/0` to `/9`, each naming the next, and lists the pages asked for.
async fn pages() -> (String, Arc<Mutex<Vec<u32>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let page = move |target: &str| {
        let page: u32 = target[1..].parse().unwrap();
        log.lock().unwrap().push(page);
        format!("200 OK\r\n\r\n{{\"page\":{page},\"next\":{}}}", 9.min(page + 1))
    };
    (serve(page).await, asked)
}

#[tokio::test]
async fn a_missing_range_is_fetched_in_pages_at_the_venues_pace_and_answered_once() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let url = serve(move |target| {
        let mut log = log.lock().unwrap();
        log.push(Instant::now());
        match log.len() {
            2 => "429 Slow Down\r\nRetry-After: 2\r\n\r\n".into(),
            _ => format!("200 OK\r\n\r\n{target}"),
        }
    });
    let backfill =
        format!("url: '{}/{{symbol}}?from={{first}}&n={{count}}', page: 10, every: 100ms", url.await);
    let table = format!("trades: {{ feed: ticks, backfill: {{ {backfill} }}, {TRADES_TABLE} }}");
    let pipeline =
        Pipeline::new(&format!("feeds: {{ ticks: {{ partitions: 1 }} }}\ntables: {{ {table} }}")).await;
    let ingest = pipeline.ingest().ready().await;
    let state = pipeline.topic("_state");
    let request = r#"{"version":1,"record":{"table":"trades","key":["A/B"],"epoch":0,"first":5,"last":27}}"#;
    let request = FutureRecord::to(&state).key(r#"backfill-request/trades/["A/B"]/0/5/27"#).payload(request);
    let producer: FutureProducer = pipeline.servers.kafka_client().create().unwrap();
    producer.send(request, Duration::from_secs(10)).await.unwrap();

    assert!(pipeline.wait_for_records("_state", 2).await[1].text().contains("answered_ns"));
    let replies = pipeline.records("ticks").await;
    let expected = ["/A%2FB?from=5&n=10", "/A%2FB?from=15&n=10", "/A%2FB?from=25&n=3"];
    assert_eq!(replies.iter().map(|reply| reply.text()).collect::<Vec<_>>(), expected);
    ingest.terminate().await.success();
    let _ingest = pipeline.ingest().ready().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let pauses_ms: Vec<_> =
        asked.lock().unwrap().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect();
    assert!(matches!(pauses_ms[..], [(100..), (2000..), (100..)]), "{pauses_ms:?}");
}

#[tokio::test]
async fn polling_waits_for_kafka_and_a_restart_goes_on_from_the_stored_cursor() {
    let (url, asked) = pages().await;
    let feed =
        format!("poll: {{ url: '{url}/{{cursor}}', every: 100ms, cursor: {{ from: next, start: 0 }} }}");
    let (pipeline, kafka, _cql) = Pipeline::proxied(&format!("feeds: {{ pages: {{ {feed} }} }}")).await;
    kafka.down();
    let mut ingest = pipeline.ingest();
    until("ingest misses Kafka", async || ingest.metric("feedlog_ingest_stall_seconds").await > 1.0).await;
    assert!(asked.lock().unwrap().is_empty());
    kafka.restore();
    for expected in [&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9][..], &[9, 9]] {
        until("the pages are fetched", async || asked.lock().unwrap().len() >= expected.len()).await;
        ingest.terminate().await.success();
        assert!(std::mem::take(&mut *asked.lock().unwrap()).starts_with(expected));
        ingest = pipeline.ingest();
    }
    let pages =
        pipeline.records("pages").await.into_iter().map(|record| record.json()["page"].as_u64().unwrap());
    assert!(pages.eq(0..10));
}

#[tokio::test]
async fn pages_that_end_inside_runs_of_equal_times_give_each_event_once() {
    let page = |target: &str| {
        let since: i64 = target.trim_start_matches("/?since=").parse().unwrap();
        let events = (0..30).filter(|id| id / 3 >= since).take(5);
        let page: serde_json::Value = events.map(|id| serde_json::json!({ "id": id, "t": id / 3 })).collect();
        format!("200 OK\r\n\r\n{page}")
    };
    let poll = format!(
        "url: '{}/?since={{cursor}}', every: 1s, cursor: {{ from: '*.t', start: 0 }}",
        serve(page).await
    );
    let table = "feed: pages, each: '*', id: id, columns: { id: bigint }";
    let feeds = format!("feeds: {{ pages: {{ poll: {{ {poll} }}, partitions: 1 }} }}");
    let pipeline = Pipeline::new(&format!("{feeds}\ntables: {{ events: {{ {table} }} }}")).await;
    let _services = (pipeline.ingest(), pipeline.processor());
    pipeline.wait_for_rows("events", 30).await;
    let mut ids: Vec<(i64,)> = pipeline.select("id", "events").await;
    ids.sort_unstable();
    assert!(ids.into_iter().eq((0..30).map(|id| (id,))));
}

#[tokio::test]
async fn the_beacon_examples_run_with_and_without_servers() {
    let heartbeat = (include_str!("../../../examples/heartbeat/feedlog.yaml"), "heartbeats", "host,time\n");
    let random = (include_str!("../../../examples/random-beacon/feedlog.yaml"), "readings", "\neu-west,20");
    for (example, table, printed) in [heartbeat, random] {
        let pipeline = Pipeline::new(&example[example.find("\nfeeds:").unwrap()..]).await;
        let csv = pipeline.cli(&["run", "--for", "1s"]).await.success();
        assert!(csv.contains(printed) && csv.lines().count() > 1, "{csv}");
        let _services = (pipeline.ingest(), pipeline.processor().ready().await);
        until("rows are stored", async || pipeline.count(table).await >= Some(2)).await;
    }
}
