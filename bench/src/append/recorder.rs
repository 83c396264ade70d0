//! The programs that take a feed to Kafka. The peers' sources and settings are in `bench/peers`.

use anyhow::{Context, Result};
use feedlog_integration_tests::{Pipeline, Program};

use super::bare::BareLoop;
use super::wire::{Meeting, Sender, Wire};
use crate::figures::Role;
use crate::market::Shape;
use crate::rig::{Rig, installed, source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recorder {
    Feedlog,
    Rsyslog,
    Camel,
    Netty,
    Python,
    QuickFixJ,
    BareLoop,
}

impl Recorder {
    pub fn name(self) -> (&'static str, Role) {
        match self {
            Self::Feedlog => ("feedlog", Role::Feedlog),
            Self::Rsyslog => ("rsyslog", Role::Peer),
            Self::Camel => ("Camel", Role::Peer),
            Self::Netty => ("Java with Netty", Role::Peer),
            Self::Python => ("Python", Role::Peer),
            Self::QuickFixJ => ("QuickFIX/J", Role::Peer),
            Self::BareLoop => ("bare librdkafka", Role::Ceiling),
        }
    }

    pub fn is_java(self) -> bool {
        matches!(self, Self::Camel | Self::Netty | Self::QuickFixJ)
    }

    /// Writes the pipeline's file, starts the recorder on its topic `ticks`, and connects a sender to it.
    pub async fn start(
        self,
        rig: &Rig,
        pipeline: &Pipeline,
        wire: Wire,
        shape: Shape,
    ) -> Result<(Option<Program>, Sender)> {
        let meeting = Meeting::new(wire, pipeline.dir()).await?;
        pipeline.rewrite(&shape.pipeline_file(&meeting.source()));
        if self != Self::Feedlog {
            pipeline.create_topic("ticks", shape.partitions).await;
        }
        let (_, port) = meeting.address.split_once(':').context("an address has a port")?;
        let (brokers, topic) = (pipeline.servers.kafka.as_str(), &pipeline.topic("ticks"));
        let program = match self {
            Self::BareLoop => return Ok((None, Sender::Bare(BareLoop::new(pipeline)?))),
            Self::Feedlog => pipeline.service(&mut rig.command(pipeline, "feedlog-ingest")),
            Self::Camel => {
                rig.java(pipeline, "CamelRecorder", &[port, if wire == Wire::Lines { "tcp" } else { "http" }])
                    .await?
            }
            Self::Netty => rig.java(pipeline, "WebSocketRecorder", &[port]).await?,
            Self::QuickFixJ => {
                pipeline.create_topic("positions", 1).await;
                rig.java(pipeline, "FixRecorder", &[port, &pipeline.topic("positions")]).await?
            }
            Self::Python => {
                let mut python = pipeline.command(&installed("python/bin/python")?.to_string_lossy());
                Program::spawn(
                    python.arg(source("bench/peers/websocket_recorder.py")).args([brokers, topic, port]),
                )
            }
            Self::Rsyslog => {
                let mut rsyslog = pipeline.command(&installed("/usr/sbin/rsyslogd")?.to_string_lossy());
                rsyslog.envs([("BROKERS", brokers), ("TOPIC", topic), ("PORT", port)]);
                Program::spawn(rsyslog.args(["-n", "-iNONE", "-f"]).arg(source("bench/peers/rsyslog.conf")))
            }
        };
        let sender = meeting.meet().await.with_context(|| program.log())?;
        Ok((Some(program), sender))
    }
}
