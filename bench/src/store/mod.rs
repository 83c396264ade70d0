//! A backlog in Kafka to rows.
//!
//! The consumers are frozen while `feedlog-ingest` fills the topic, and the clock runs from their thaw until
//! they report that the database has confirmed the last row. In the end the table's rows are counted.

mod delay;
mod ready_made;
mod writer;

use std::time::Duration;

use anyhow::{Result, ensure};
use feedlog_integration_tests::{Pipeline, Program};
use futures::{StreamExt, TryStreamExt, stream};

use self::delay::DelayLine;
use self::ready_made::ReadyMade;
pub use self::writer::{Writer, create_tables};
use crate::append::{Log, Recorder, Sender, Wire};
use crate::figures::{Entry, Role, Samples};
use crate::market::{Content, Market, Shape};
use crate::race::{Contender, Pace, conclude, race, round, until_counted};
use crate::rig::Rig;

/// A pipeline whose topic can be filled with new trades.
struct Filler {
    _ingest: Option<Program>,
    sender: Sender,
    log: Log,
    market: Market,
}

impl Filler {
    async fn start(rig: &Rig, pipeline: &Pipeline, shape: Shape) -> Result<Self> {
        let (_ingest, sender) = Recorder::Feedlog.start(rig, pipeline, Wire::Lines, shape).await?;
        Ok(Self {
            _ingest,
            sender,
            log: Log::new(pipeline, "ticks", shape.partitions)?,
            market: Market::new(shape),
        })
    }

    async fn fill(&mut self, shape: Shape, count: u64, total: u64) -> Result<()> {
        for start in (0..count).step_by(shape.block_messages() as usize) {
            let messages =
                (start..count.min(start + shape.block_messages())).map(|_| self.market.message().1);
            self.sender.send(&Wire::Lines.frame(messages), 1).await?;
        }
        self.log.until_it_has(total).await
    }
}

enum Supply {
    Kafka(Filler),
    Memory(ReadyMade),
}

struct Storing {
    label: Option<String>,
    writer: Writer,
    shape: Shape,
    programs: Vec<Program>,
    supply: Supply,
    total: u64,
    _delay: Option<DelayLine>,
    pipeline: Pipeline,
}

impl Storing {
    async fn start(rig: &Rig, writer: Writer, shape: Shape) -> Result<Self> {
        Self::start_many(rig, writer, shape, 1, Duration::ZERO).await
    }

    async fn start_many(
        rig: &Rig,
        writer: Writer,
        shape: Shape,
        copies: usize,
        delay: Duration,
    ) -> Result<Self> {
        let pipeline = rig.pipeline().await?;
        let mut supply = Supply::Kafka(Filler::start(rig, &pipeline, shape).await?);
        create_tables(rig, &pipeline).await?;
        let line =
            if delay.is_zero() { None } else { Some(DelayLine::open(&pipeline.servers.cql, delay).await?) };
        let cql = line.as_ref().map_or(&pipeline.servers.cql, |line| &line.address);
        let programs = writer.start(rig, &pipeline, shape, cql, copies).await?;
        if matches!(writer, Writer::ReadyMade | Writer::Packed) {
            supply = Supply::Memory(ReadyMade::new(&pipeline, shape, writer == Writer::Packed).await?);
        }
        Ok(Self { label: None, writer, shape, programs, supply, total: 0, _delay: line, pipeline })
    }

    fn rows(&self) -> u64 {
        self.total * self.shape.rows_per_message()
    }
}

impl Contender for Storing {
    fn name(&self) -> (String, Role) {
        let (name, role) = self.writer.name();
        (self.label.clone().unwrap_or(name.into()), role)
    }

    fn programs(&self) -> &[Program] {
        &self.programs
    }

    fn is_java(&self) -> bool {
        self.writer == Writer::Java
    }

    async fn prepare(&mut self, wanted: u64) -> Result<u64> {
        // With fewer messages than keys there would be nothing to batch, and so no backlog to speak of.
        let count = wanted.max(self.shape.block_messages()).max(10 * self.shape.keys as u64);
        self.total += count;
        self.programs.iter_mut().for_each(Program::freeze);
        match &mut self.supply {
            Supply::Kafka(filler) => filler.fill(self.shape, count, self.total).await?,
            Supply::Memory(ready) => ready.prepare(count),
        }
        Ok(count)
    }

    async fn deliver(&mut self) -> Result<()> {
        if let Supply::Memory(ready) = &self.supply {
            return ready.write(self.pipeline.session().await).await;
        }
        self.programs.iter_mut().for_each(Program::thaw);
        until_counted(self.total, async || Ok(self.writer.finished(&self.programs).await)).await
    }

    async fn finish(mut self, rig: &Rig) -> Result<()> {
        self.programs.clear();
        let (table, sum) =
            if self.writer == Writer::Packed { ("packed", "SUM(events)") } else { ("trades", "COUNT(*)") };
        let (found, rows) = (sum_over(&self.pipeline, table, sum).await?, self.rows());
        ensure!(found == rows, "{} stored {found} of {rows} rows", self.name().0);
        if self.shape.content == Content::Notify {
            Log::new(&self.pipeline, "trades.stored", self.shape.partitions)?.until_it_has(rows).await?;
        }
        drop(self.supply);
        rig.discard(self.pipeline).await
    }
}

/// An aggregate over a table, asked in slices of the token ring so that none takes too long.
pub async fn sum_over(pipeline: &Pipeline, table: &str, aggregate: &str) -> Result<u64> {
    const SLICE_BITS: u32 = 58;
    let (session, token) = (pipeline.session().await, "token(symbol, bucket)");
    let query =
        format!("SELECT {aggregate} FROM {}.{table} WHERE {token} >= ? AND {token} <= ?", pipeline.name);
    let query = session.prepare(query).await?;
    let sums = stream::iter((i64::MIN..=i64::MAX).step_by(1 << SLICE_BITS)).map(async |first| {
        let result = session.execute_unpaged(&query, (first, first + ((1 << SLICE_BITS) - 1))).await?;
        anyhow::Ok(result.into_rows_result()?.single_row::<(i64,)>()?.0.cast_unsigned())
    });
    sums.buffer_unordered(2).try_fold(0, async |total, sum| Ok(total + sum)).await
}

pub async fn beside(rig: &Rig) -> Result<Vec<Entry>> {
    let mut contenders = vec![Storing::start(rig, Writer::Feedlog, Shape::PLAIN).await?];
    for rival in [Writer::Java, Writer::ReadyMade, Writer::Packed].into_iter().filter(|_| !rig.alone) {
        contenders.push(Storing::start(rig, rival, Shape::PLAIN).await?);
    }
    race(rig, Pace::beside_peers(rig), contenders).await
}

pub async fn alone(rig: &Rig, shape: Shape) -> Result<Vec<Entry>> {
    race(rig, Pace::sweep(rig), vec![Storing::start(rig, Writer::Feedlog, shape).await?]).await
}

/// With the database this far away, the limit is how much is in flight, and not the machine.
pub async fn far_away(rig: &Rig) -> Result<Vec<Entry>> {
    let mut contenders = Vec::new();
    for (partitions, copies) in [(1, 1), (12, 1), (12, 2)] {
        let (shape, delay) = (Shape { partitions, ..Shape::PLAIN }, Duration::from_millis(200));
        let storing = Storing::start_many(rig, Writer::Feedlog, shape, copies, delay).await?;
        let label = Some(format!("partitions: {partitions}, processors: {copies}"));
        contenders.push(Storing { label, ..storing });
    }
    race(rig, Pace { round: rig.seconds(3.0), ..Pace::sweep(rig) }, contenders).await
}

/// A processor starts on a long backlog and works through all of it.
pub async fn backlog(rig: &Rig) -> Result<Vec<Entry>> {
    let (writer, shape, mut samples) = (Writer::Feedlog, Shape::PLAIN, Samples::default());
    let mut storing = Storing::start_many(rig, writer, shape, 0, Duration::ZERO).await?;
    let count = storing.prepare(rig.scaled(1e7) as u64).await?;
    storing.programs.push(storing.pipeline.service(&mut rig.command(&storing.pipeline, "feedlog-processor")));
    round(&mut storing, count, &mut samples).await?;
    Ok(vec![conclude(rig, Storing { label: Some("processor".into()), ..storing }, samples).await?])
}
