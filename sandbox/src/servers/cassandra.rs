//! Configures and starts the one Cassandra node.

use std::ffi::OsString;
use std::path::Path;

use super::jars::Artifact;
use super::ports::Pair;
use super::server::{Jvm, Server, fill};
use crate::Error;

pub(super) const ARTIFACT: Artifact =
    Artifact { name: "Cassandra", pom: include_str!("../../assets/cassandra.pom.xml") };

/// Cassandra measures its objects with this agent, which the pinned version depends on.
const AGENT: &str = "jamm-0.4.0.jar";

pub(super) async fn start(dir: &Path, ports: Pair, jvm: Jvm) -> Result<Server, Error> {
    let config = fill(
        include_str!("../../assets/cassandra.yaml"),
        &[("port", &ports.client), ("storage_port", &ports.internal)],
    );
    let files = [
        ("cassandra.yaml", config.as_str()),
        ("logback.xml", include_str!("../../assets/logback.xml")),
        ("java.options", include_str!("../../assets/cassandra.options")),
    ];
    let mut agent = OsString::from("-javaagent:");
    agent.push(jvm.jars.join(AGENT));
    let arguments = vec![agent, "org.apache.cassandra.service.CassandraDaemon".into()];
    let mut node = Server::prepare(dir.join("cassandra"), ports.client, jvm, &files, arguments)?;
    node.start().await?;
    Ok(node)
}
