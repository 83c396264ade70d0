//! `feedlog check --connect` says what answers and what is unsafe, and disturbs nothing.

use feedlog_integration_tests::{Config, Content, Exchange, Pipeline, Ticks, free_address};

use crate::trades::each;

#[tokio::test]
async fn it_reaches_servers_and_feeds_warns_of_one_replica_and_changes_nothing() {
    let ticks = Content::Ticks(Ticks::new(1, 1, 100));
    let exchange = Exchange::start(Config { resume: true, ..Config::new(ticks) }).await.unwrap();
    let (websocket, rest, listen) = (exchange.url(), exchange.rest_url(), free_address());
    let yaml = format!(
        r#"
feeds:
  ticks:
    websocket:
      url: "{websocket}"
      subscribe: '{{"op":"subscribe"}}'
      position: position
      ack: '{{"op":"ack","position":{{position}}}}'
      resume: '{{"op":"subscribe","after":{{position}}}}'
  counts: {{ poll: {{ url: "{rest}/counts", every: 1h }} }}
  fills: {{ http: {{ listen: "{listen}" }} }}
tables:
  trades: {{ feed: ticks, columns: {{ symbol: text }}, key: symbol }}
"#
    );
    let pipeline = Pipeline::new(&yaml).await;
    let output = pipeline.cli(&["check", "--connect", "--json"]).await;
    let findings = &output.json()["findings"];
    let subjects = ["Kafka", "Kafka", "database", "database", "feed ticks", "feed counts", "feed fills"];
    assert_eq!(each(findings, "subject"), serde_json::json!(subjects), "{findings}");
    let levels = ["ok", "warning", "ok", "warning", "ok", "ok", "ok"];
    assert_eq!(each(findings, "level"), serde_json::json!(levels), "{findings}");
    assert_eq!(output.success().matches("unsafe replication").count(), 2);

    let strict = pipeline.cli(&["check", "--connect", "--strict"]).await;
    let is_untouched = strict.stdout.contains("; 0 of ") && strict.stdout.contains("would get");
    assert!(strict.code == Some(1) && is_untouched, "{strict:?}");
    assert_eq!(exchange.counts().acknowledged, 0);
}

#[tokio::test]
async fn someone_elses_topic_must_exist() {
    let pipeline = Pipeline::new("feeds: { orders: { kafka: { topic: '{name}.orders' } } }").await;
    let absent = pipeline.cli(&["check", "--connect"]).await;
    assert!(absent.code == Some(1) && absent.stdout.contains(".orders does not exist"), "{absent:?}");
    pipeline.create_topic("orders", 1).await;
    pipeline.produce("orders", 0, ["{}"]).await;
    pipeline.cli(&["check", "--connect"]).await.success();
}
