//! The programs that write rows. All write to the table that feedlog creates.

use anyhow::{Result, ensure};
use feedlog_integration_tests::{Pipeline, Program, until};
use futures::future::join_all;

use crate::figures::Role;
use crate::market::Shape;
use crate::rig::Rig;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    Feedlog,
    Java,
    ReadyMade,
    Packed,
}

pub async fn create_tables(rig: &Rig, pipeline: &Pipeline) -> Result<()> {
    let ended = rig.service(pipeline, "feedlog-processor").await.terminate().await;
    ensure!(ended.code == Some(0), "the processor failed: {}", ended.stderr);
    Ok(())
}

async fn metrics(programs: &[Program], name: &str) -> Vec<f64> {
    join_all(programs.iter().map(|program| program.metric(name))).await
}

impl Writer {
    pub fn name(self) -> (&'static str, Role) {
        match self {
            Self::Feedlog => ("feedlog", Role::Feedlog),
            Self::Java => ("Java consumer", Role::Peer),
            Self::ReadyMade => ("ready-made batches", Role::Ceiling),
            Self::Packed => ("ready-made, 100 events a row", Role::Aside),
        }
    }

    /// Starts it on the database at `cql`, and waits until it has its partitions.
    pub async fn start(
        self,
        rig: &Rig,
        pipeline: &Pipeline,
        shape: Shape,
        cql: &str,
        copies: usize,
    ) -> Result<Vec<Program>> {
        match self {
            Self::Feedlog => {
                let start =
                    |_| pipeline.service(rig.command(pipeline, "feedlog-processor").args(["--cql", cql]));
                let programs: Vec<_> = (0..copies).map(start).collect();
                let share = f64::from(shape.partitions) / copies as f64;
                until("each processor has its share of the partitions", async || {
                    let owned = metrics(&programs, "feedlog_processor_assigned_partitions").await;
                    owned.iter().all(|owned| *owned == share)
                })
                .await;
                Ok(programs)
            }
            Self::Java => {
                let program = rig.java(pipeline, "CassandraSink", &[cql, &pipeline.name]).await?;
                until("the Java consumer has its partitions", async || !program.stdout().is_empty()).await;
                Ok(vec![program])
            }
            Self::ReadyMade | Self::Packed => Ok(Vec::new()),
        }
    }

    /// How many messages its programs have seen confirmed.
    pub async fn finished(self, programs: &[Program]) -> u64 {
        if self == Self::Java {
            let printed = programs[0].stdout();
            return printed.rsplit('\n').nth(1).and_then(|line| line.parse().ok()).unwrap_or(0);
        }
        metrics(programs, "feedlog_processor_consumed_messages_total").await.iter().sum::<f64>() as u64
    }
}
