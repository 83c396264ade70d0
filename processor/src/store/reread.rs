//! Takes ranges of a feed's log through a worker again, beside the consumer group and without disturbing it.

use std::ops::Range;
use std::sync::Arc;

use feedlog_common::kafka::{Reader, Scan};

use super::{Round, Rules, Store, Worker};
use crate::Error;
use crate::records::Records;

pub(crate) struct Reread {
    pub reader: Reader,
    worker: Worker,
    ours: bool,
}

impl Reread {
    pub fn new(store: &Arc<Store>, feed: &str, rules: Rules) -> Result<Self, Error> {
        let reader = Reader::new(&store.kafka, store.kafka.feed_topic(feed).name)?;
        let ours = store.kafka.pipeline().feeds[feed].kafka.is_none();
        Ok(Self { reader, worker: Worker::new(store, feed, rules)?, ours })
    }

    pub fn rounds(
        &mut self,
        ranges: impl IntoIterator<Item = (i32, Range<i64>)>,
    ) -> Result<Rounds<'_>, Error> {
        let scan = self.reader.scan(ranges)?;
        Ok(Rounds { scan, worker: &mut self.worker, ours: self.ours, records: Records::default(), next: 0 })
    }

    pub async fn close(mut self) -> Result<(), Error> {
        self.worker.checkpoint().await;
        self.worker.close()
    }
}

pub(crate) struct Rounds<'a> {
    scan: Scan<'a>,
    worker: &'a mut Worker,
    ours: bool,
    records: Records,
    next: usize,
}

impl Rounds<'_> {
    /// The next round. Nothing of it is written unless it is given to [`Self::finish`].
    pub async fn next(&mut self) -> Result<Option<Round>, Error> {
        if self.next == self.records.len() {
            let Some(records) = Records::take(&mut self.scan, self.ours).await? else { return Ok(None) };
            (self.records, self.next) = (records, 0);
        }
        let round = self.worker.derive(&self.records, self.next)?;
        self.next = round.messages.end;
        Ok(Some(round))
    }

    /// Writes the latest round, and returns the number of its dead letters.
    pub async fn finish(&mut self, round: Round) -> Result<usize, Error> {
        let letters = self.worker.finish(round, &self.records).await?.len();
        self.worker.checkpoint().await;
        Ok(letters)
    }

    /// How many offsets are still to be read.
    pub fn remaining(&self) -> u64 {
        self.scan.remaining()
    }
}
