//! The commands that move a whole table, each timed from its start to its exit.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};

use crate::figures::{Entry, Measure, Role, Samples};
use crate::jobs::time;
use crate::market::{Market, Shape};
use crate::race::{Pace, until_counted};
use crate::rig::Rig;
use crate::store::Writer;

/// Each with where its output gives the number of messages or rows that it handled.
const COMMANDS: [(&str, &str, Option<&str>); 4] = [
    ("load", "load ticks ticks.jsonl --json", Some("/appended")),
    ("replay", "replay --json", Some("/rows")),
    ("query", "query trades --format jsonl", None),
    ("verify --deep", "verify --deep --json", Some("/deep/rows")),
];

pub async fn run(rig: &Rig) -> Result<Vec<Entry>> {
    let (shape, count) = (Shape::PLAIN, rig.scaled(500_000.0) as u64);
    let mut samples = COMMANDS.map(|_| Samples::default());
    for _ in 0..Pace::sweep(rig).rounds {
        let pipeline = rig.pipeline().await?;
        pipeline.rewrite(&shape.pipeline_file("file: ticks.jsonl"));
        let mut file = BufWriter::new(File::create(pipeline.dir().join("ticks.jsonl"))?);
        Market::new(shape).write_lines(&mut file, count).and_then(|()| file.flush())?;

        for ((name, call, pointer), samples) in COMMANDS.iter().zip(&mut samples) {
            let arguments: Vec<_> = call.split(' ').map(String::from).collect();
            let seconds = time(pipeline.dir(), "output", &rig.binaries.join("feedlog"), &arguments, samples)?;
            samples.add(Measure::MessagesPerSecond, count as f64 / seconds);
            let output = fs::read_to_string(pipeline.dir().join("output.csv"))?;
            let handled = match pointer {
                Some(pointer) => serde_json::from_str::<serde_json::Value>(&output)?
                    .pointer(pointer)
                    .and_then(|n| n.as_u64()),
                None => Some(output.lines().count() as u64),
            };
            ensure!(handled == Some(count), "{name} handled {handled:?} of {count}: {output:.500}");
            if *name == "load" {
                let processors =
                    Writer::Feedlog.start(rig, &pipeline, shape, &pipeline.servers.cql, 1).await?;
                until_counted(count, async || Ok(Writer::Feedlog.finished(&processors).await)).await?;
                for processor in processors {
                    processor.terminate().await;
                }
            }
        }
        rig.discard(pipeline).await?;
    }
    Ok(COMMANDS
        .iter()
        .zip(&mut samples)
        .map(|((name, ..), samples)| samples.entry(name, Role::Feedlog))
        .collect())
}
