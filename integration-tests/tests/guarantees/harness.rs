//! The proxies really stand in the clients' way. If they did not, every outage test would pass unearned.

use std::time::Duration;

use feedlog_integration_tests::{Pipeline, Servers};
use rdkafka::producer::{FutureProducer, FutureRecord};
use scylla::client::session_builder::SessionBuilder;
use tokio::time::timeout;

#[tokio::test]
async fn a_stalled_proxy_holds_back_kafka_and_cql_clients() {
    let (pipeline, kafka, cql) = Pipeline::proxied("").await;
    pipeline.create_topic("probe", 1).await;
    let route = Servers { kafka: kafka.address(), cql: cql.address() };
    let producer: FutureProducer = route.kafka_client().create().unwrap();
    let session =
        SessionBuilder::new().known_node(&route.cql).fetch_schema_metadata(false).build().await.unwrap();
    let topic = pipeline.topic("probe");
    let append = async || {
        producer.send(FutureRecord::<(), _>::to(&topic).payload("x"), None).await.unwrap();
    };
    let read = async || {
        session.query_unpaged("SELECT key FROM system.local", ()).await.unwrap();
    };
    tokio::join!(append(), read());

    kafka.stall();
    cql.stall();
    let (mut append, mut read) = (Box::pin(append()), Box::pin(read()));
    let either = futures::future::select(&mut append, &mut read);
    assert!(timeout(Duration::from_secs(1), either).await.is_err());
    assert_eq!(pipeline.records("probe").await.len(), 1);

    kafka.restore();
    cql.restore();
    tokio::join!(append, read);
    assert_eq!(pipeline.records("probe").await.len(), 2);
}
