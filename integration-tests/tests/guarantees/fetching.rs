//! What ingest fetches itself: a polled cursor lives in Kafka, and the example beacons run as documented.

use std::sync::{Arc, Mutex};

use feedlog_integration_tests::{Pipeline, until};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// Serves pages `/0` to `/9`, each naming the next, and lists the pages asked for.
async fn pages() -> (String, Arc<Mutex<Vec<u32>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, asked) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).await.is_ok_and(|length| length > 2) {}
            let Some(page) = head.chars().nth("GET /".len()).and_then(|digit| digit.to_digit(10)) else {
                continue;
            };
            log.lock().unwrap().push(page);
            let reply = format!("HTTP/1.0 200 OK\r\n\r\n{{\"page\":{page},\"next\":{}}}", 9.min(page + 1));
            let _ = stream.write_all(reply.as_bytes()).await;
        }
    });
    (url, asked)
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
