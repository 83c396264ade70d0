//! Configures and starts the Kafka cluster, in which every broker is also a KRaft controller.

use std::path::Path;

use futures::future::try_join_all;

use super::jars::Artifact;
use super::ports::Pair;
use super::server::{Jvm, Server, fill};
use crate::Error;

pub(super) const ARTIFACT: Artifact =
    Artifact { name: "Kafka", pom: include_str!("../../assets/kafka.pom.xml") };

/// Any 16 bytes in base64 will do, so long as the brokers agree.
const CLUSTER_ID: &str = "ZmVlZGxvZy1zYW5kYm94IQ";
const CONFIG: &str = "server.properties";

/// Starts all brokers together, since none is ready before most are up.
pub(super) async fn start(dir: &Path, ports: &[Pair], jvm: Jvm) -> Result<Vec<Server>, Error> {
    let voters = ports.iter().zip(1..).map(|(ports, id)| format!("{id}@127.0.0.1:{}", ports.internal));
    let voters = voters.collect::<Vec<_>>().join(",");
    let brokers = ports.iter().zip(1..).map(|(own, id)| {
        let config = fill(
            include_str!("../../assets/kafka.properties"),
            &[
                ("id", &id),
                ("voters", &voters),
                ("port", &own.client),
                ("controller_port", &own.internal),
                ("replicas", &ports.len()),
                ("in_sync", &ports.len().min(2)),
            ],
        );
        let files = [(CONFIG, config.as_str()), ("java.options", include_str!("../../assets/kafka.options"))];
        let arguments = vec!["kafka.Kafka".into(), CONFIG.into()];
        Server::prepare(dir.join(format!("kafka-{id}")), own.client, jvm.clone(), &files, arguments)
    });
    let brokers = brokers.collect::<Result<Vec<_>, _>>()?;
    try_join_all(brokers.into_iter().map(format_and_start)).await
}

async fn format_and_start(mut broker: Server) -> Result<Server, Error> {
    if !broker.dir().join("data/meta.properties").exists() {
        broker.run_tool(&["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", CONFIG]).await?;
    }
    broker.start().await?;
    Ok(broker)
}
