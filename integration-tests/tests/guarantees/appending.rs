//! A sender hears "ok" only once Kafka has confirmed, and trouble with one feed leaves the others running.

use std::time::Duration;

use feedlog_integration_tests::{Pipeline, free_address, get, post, until};
use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const LINES: (&str, &str) = ("content-type", "application/x-ndjson");

#[tokio::test]
async fn nothing_is_acknowledged_while_kafkas_reply_is_held_and_a_retry_adds_no_row() {
    let (web, lines) = (free_address(), free_address());
    let (pipeline, kafka, _cql) = Pipeline::proxied(&format!(
        "feeds: {{ web: {{ http: {{ listen: '{web}', timeout: 2s }} }}, lines: {{ tcp: {{ listen: '{lines}', ack: true }} }} }}
tables: {{ events: {{ feed: web, key: n, columns: {{ n: bigint }} }} }}"
    ))
    .await;
    let _ingest = pipeline.ingest().ready().await;
    let url = format!("http://{web}/feeds/web");
    let send =
        async || post(&url, &[LINES, ("idempotency-key", "k")], "{\"n\":1}\n{\"n\":1}\n").await.unwrap();
    let mut stream = BufReader::new(TcpStream::connect(&lines).await.unwrap());
    let mut count = String::new();

    kafka.hold_replies();
    stream.write_all(b"a\nb\n").await.unwrap();
    let refused = send().await;
    assert!(refused.status == 503 && refused.headers.contains_key("retry-after"));
    assert!(timeout(Duration::from_millis(100), stream.read_line(&mut count)).await.is_err());
    kafka.restore();
    stream.read_line(&mut count).await.unwrap();
    assert_eq!(count, "2\n");
    until("the retry is taken", async || send().await.status == 200).await;

    assert!(pipeline.records("web").await.len() >= 4);
    let _processor = pipeline.processor();
    until("all is consumed", async || pipeline.lag("web").await == Some(0)).await;
    assert_eq!(pipeline.count("events").await, Some(2));
}

#[tokio::test]
async fn keys_land_where_java_puts_them_and_keyless_messages_keep_their_order() {
    let web = free_address();
    let pipeline =
        Pipeline::new(&format!("feeds: {{ web: {{ key: k, http: {{ listen: '{web}' }} }} }}")).await;
    let _ingest = pipeline.ingest().ready().await;
    let keyless: Vec<_> = (0..2_000).map(|n| format!("no json {n}")).collect();
    let body = format!("{{\"k\": \"foobar\"}}\n{{\"k\":21}}\n{}", keyless.join("\n"));
    assert_eq!(post(&format!("http://{web}/feeds/web"), &[LINES], body).await.unwrap().status, 200);

    let records = pipeline.records("web").await;
    // The murmur2 hashes of these keys, as Kafka's Java client computes them.
    for (key, hash) in [("foobar", -790_332_482_i32), ("21", -973_932_308)] {
        let record = records.iter().find(|record| record.key.as_deref() == Some(key.as_bytes())).unwrap();
        assert_eq!(record.partition, (hash & i32::MAX) % 12);
        assert_eq!(record.headers.len(), 1);
    }
    assert!(records.iter().filter(|record| record.key.is_none()).map(|record| record.text()).eq(&keyless));
}

#[tokio::test]
async fn a_message_that_kafka_refuses_is_sent_again_in_its_place() {
    let web = free_address();
    let pipeline =
        Pipeline::new(&format!("feeds: {{ web: {{ http: {{ listen: '{web}', timeout: 60s }} }} }}")).await;
    let ingest = pipeline.ingest().ready().await;
    let (topic, url) = (pipeline.topic("web"), format!("http://{web}/feeds/web"));
    let lower = AlterConfig::new(ResourceSpecifier::Topic(&topic)).set("max.message.bytes", "1000");
    pipeline.servers.kafka_admin().alter_configs([&lower], &AdminOptions::new()).await.unwrap();

    // The new limit takes a moment to reach the log.
    let mut sent = Vec::new();
    until("the producer is rebuilt", async || {
        let noise = (0..500).map(|_| format!("{:016x}", rand::random::<u64>())).collect();
        let lines = [format!("before {}", sent.len()), noise, "after".into()];
        assert_eq!(post(&url, &[LINES], lines.join("\n")).await.unwrap().status, 200);
        sent.extend(lines);
        ingest.metric("feedlog_ingest_producer_rebuilds_total").await > 0.0
    })
    .await;
    assert!(pipeline.records("web").await.iter().map(|record| record.text()).eq(&sent));
}

#[tokio::test]
async fn feeds_that_fail_leave_the_others_running_and_feeds_share_a_port() {
    let (web, nobody, taken) =
        (free_address(), free_address(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let port = taken.local_addr().unwrap();
    let pipeline = Pipeline::new(&format!(
        "feeds:
  away: {{ websocket: 'ws://{nobody}' }}
  crowded: {{ tcp: {{ listen: '{port}' }} }}
  absent: {{ file: missing.jsonl }}
  one: {{ http: {{ listen: '{web}' }} }}
  two: {{ http: {{ listen: '{web}' }} }}"
    ))
    .await;
    let ingest = pipeline.ingest();
    for feed in ["one", "two"] {
        let url = format!("http://{web}/feeds/{feed}");
        until("the feed answers", async || {
            post(&url, &[], feed).await.is_ok_and(|reply| reply.status == 200)
        })
        .await;
        assert_eq!(pipeline.records(feed).await[0].text(), feed);
    }
    let ready = get(&ingest.admin_url("/readyz")).await.unwrap();
    assert!(
        ready.status == 503 && ["away", "crowded", "absent"].iter().all(|feed| ready.body.contains(feed))
    );
    assert_eq!(get(&ingest.admin_url("/healthz")).await.unwrap().status, 200);
    drop(taken);
    until("the port is taken over", async || TcpStream::connect(port).await.is_ok()).await;
    ingest.terminate().await.success();
}

#[tokio::test]
async fn with_kafka_gone_and_no_spool_sigterm_ends_in_time_and_owns_up() {
    let yaml =
        "limits: { drain: 4s }\nspool: { enabled: false }\nfeeds: { beat: { beacon: { every: 10ms } } }";
    let (pipeline, kafka, _cql) = Pipeline::proxied(yaml).await;
    let ingest = pipeline.ingest().ready().await;
    kafka.down();
    until("messages wait", async || ingest.metric("feedlog_ingest_stall_seconds").await > 1.0).await;
    let output = ingest.terminate().await;
    assert!(output.code == Some(1) && output.stderr.contains("neither Kafka nor the spool"), "{output:?}");
}
