//! Messages into Kafka.

mod bare;
mod recorder;
mod wire;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use feedlog_integration_tests::{Pipeline, Program};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

pub use self::recorder::Recorder;
pub use self::wire::{Meeting, Sender, Wire};
use crate::figures::{Entry, Role};
use crate::market::{Content, Market, Shape, symbol};
use crate::race::{Contender, Pace, race, until_counted};
use crate::rig::{PATIENCE, Rig};

/// Counts the records of a topic.
pub struct Log {
    client: BaseConsumer,
    ends: TopicPartitionList,
}

impl Log {
    pub fn new(pipeline: &Pipeline, topic: &str, partitions: i32) -> Result<Self> {
        let mut ends = TopicPartitionList::new();
        ends.add_partition_range(&pipeline.topic(topic), 0, partitions - 1);
        ends.set_all_offsets(Offset::End)?;
        Ok(Self { client: pipeline.servers.kafka_client().create()?, ends })
    }

    pub fn count(&self) -> Result<u64> {
        // A new topic's partitions have no leader for a moment.
        let ask = || self.client.offsets_for_times(self.ends.clone(), PATIENCE);
        let ends = ask.retry(ExponentialBuilder::new()).sleep(std::thread::sleep).call()?;
        let ends = ends.elements().iter().map(|end| end.offset().to_raw()).sum::<Option<i64>>();
        Ok(ends.context("Kafka gave no end offset")?.try_into()?)
    }

    pub async fn until_it_has(&self, total: u64) -> Result<()> {
        until_counted(total, async || self.count()).await
    }
}

struct Appending {
    recorder: Recorder,
    wire: Wire,
    shape: Shape,
    program: Option<Program>,
    sender: Sender,
    log: Log,
    market: Market,
    /// One block as it travels, in the pieces that are written or posted at once.
    block: Vec<Vec<u8>>,
    repeats: u64,
    total: u64,
    is_checked: bool,
    pipeline: Pipeline,
}

impl Appending {
    async fn start(rig: &Rig, recorder: Recorder, wire: Wire, shape: Shape) -> Result<Self> {
        let pipeline = rig.pipeline().await?;
        let (program, sender) = recorder.start(rig, &pipeline, wire, shape).await?;
        let (log, market) = (Log::new(&pipeline, "ticks", shape.partitions)?, Market::new(shape));
        let (block, repeats, total, is_checked) = Default::default();
        Ok(Self {
            recorder,
            wire,
            shape,
            program,
            sender,
            log,
            market,
            block,
            repeats,
            total,
            is_checked,
            pipeline,
        })
    }

    /// The first block is read back, byte for byte and with its keys. Later ones are counted.
    async fn check_first_block(&self) -> Result<()> {
        let mut market = Market::new(self.shape);
        let sent = (0..self.total).map(|_| market.message());
        let sent: HashMap<_, _> =
            sent.map(|(trade, bytes)| (bytes, symbol(trade.key).into_bytes())).collect();
        let missing = self.pipeline.scan("ticks", sent, |missing, record| {
            let value = record.payload().unwrap_or_default();
            if missing.get(value).map(Vec::as_slice) == record.key() {
                missing.remove(value);
            }
        });
        let missing = missing.await.len();
        ensure!(missing == 0, "{missing} messages of {} lack their bytes or their key", self.name().0);
        Ok(())
    }
}

impl Contender for Appending {
    fn name(&self) -> (String, Role) {
        let (name, role) = self.recorder.name();
        (name.into(), role)
    }

    fn programs(&self) -> &[Program] {
        self.program.as_slice()
    }

    fn is_java(&self) -> bool {
        self.recorder.is_java()
    }

    async fn prepare(&mut self, wanted: u64) -> Result<u64> {
        if self.total > 0 && !std::mem::replace(&mut self.is_checked, true) {
            self.check_first_block().await?;
        }
        let per_block = self.shape.block_messages();
        let blocks = wanted.div_ceil(per_block);
        // A FIX session takes no number twice.
        let (fresh, repeats) =
            if self.wire == Wire::Fix { (blocks, 1) } else { (self.block.is_empty().into(), blocks) };
        if fresh > 0 {
            self.block = self.wire.frame((0..fresh * per_block).map(|_| self.market.message().1));
        }
        self.sender.get_ready().await?;
        (self.repeats, self.total) = (repeats, self.total + blocks * per_block);
        Ok(blocks * per_block)
    }

    async fn deliver(&mut self) -> Result<()> {
        self.sender.send(&self.block, self.repeats).await?;
        self.log.until_it_has(self.total).await
    }

    async fn finish(self, rig: &Rig) -> Result<()> {
        drop((self.program, self.sender));
        self.log.until_it_has(self.total).await?;
        rig.discard(self.pipeline).await
    }
}

pub async fn beside(rig: &Rig, wire: Wire, rivals: &[Recorder]) -> Result<Vec<Entry>> {
    let shape =
        Shape { content: if wire == Wire::Fix { Content::Fix } else { Content::Trade }, ..Shape::PLAIN };
    let mut contenders = vec![Appending::start(rig, Recorder::Feedlog, wire, shape).await?];
    for rival in rivals.iter().filter(|_| !rig.alone) {
        contenders.push(Appending::start(rig, *rival, wire, shape).await?);
    }
    race(rig, Pace::beside_peers(rig), contenders).await
}

pub async fn alone(rig: &Rig, wire: Wire, shape: Shape) -> Result<Vec<Entry>> {
    race(rig, Pace::sweep(rig), vec![Appending::start(rig, Recorder::Feedlog, wire, shape).await?]).await
}
