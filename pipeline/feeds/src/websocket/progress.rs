//! How far one sub-flow has come: what was received, what is durable, and what is stored for a restart.
//!
//! Only a durable position is acknowledged, resumed from or stored, and an epoch is stored before any id
//! uses it.

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::id::hash_parts;
use feedlog_model::key::FieldReader;
use feedlog_model::{CsvLayout, MessageId, now_ns};
use tokio::sync::watch;
use xxhash_rust::xxh3::xxh3_64;

use super::numbering::{Mark, Numbering, Verdict};
use crate::{Closed, FeedError, Pending, Positions, Receipt};

const SAVE_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Progress {
    name: String,
    positions: Arc<dyn Positions>,
    reader: FieldReader,
    numbering: Numbering,
    /// The newest message of the batch being gathered. Its position is empty if there is none.
    received: Mark,
    pending: Pending<Mark>,
    durable: watch::Sender<Option<Mark>>,
    resumes: bool,
}

impl Progress {
    /// `name` must change whenever the subscription does. Only a feed that `resumes` touches the store.
    pub async fn load(
        name: String,
        reader: FieldReader,
        resumes: bool,
        positions: Arc<dyn Positions>,
    ) -> Result<Self, FeedError> {
        let mut progress = Self {
            numbering: Numbering::new(hash_parts(&[name.as_bytes()]) as u64, None),
            received: Mark::default(),
            pending: Pending::default(),
            durable: watch::Sender::new(None),
            name,
            positions,
            reader,
            resumes,
        };
        if resumes {
            match progress.positions.load_json::<Mark>(&progress.epoch_name()).await? {
                Some(Mark { epoch, .. }) => {
                    progress.numbering.begin_epoch(epoch);
                    let stored = progress.positions.load_json::<Mark>(&progress.name).await?;
                    progress.durable.send_replace(stored.filter(|mark| mark.epoch == epoch));
                }
                None => progress.begin_epoch().await?,
            }
        }
        Ok(progress)
    }

    fn epoch_name(&self) -> String {
        format!("{}/epoch", self.name)
    }

    /// Epochs come from the clock, so that losing the store does not bring an old one back.
    pub async fn begin_epoch(&mut self) -> Result<(), FeedError> {
        let epoch = now_ns().unsigned_abs().max(self.numbering.epoch() + 1);
        let mark = Mark { epoch, ..Mark::default() };
        self.positions.save_json(&self.epoch_name(), &mark).await?;
        self.numbering.begin_epoch(epoch);
        self.received.position.clear();
        self.pending = Pending::default();
        self.durable.send_replace(None);
        Ok(())
    }

    /// A connection begins. Returns the position to resume after.
    pub fn connect(&mut self) -> Option<String> {
        if let Some(mark) = self.pending.take_durable() {
            self.durable.send_replace(Some(mark));
        }
        let resumed = self.durable.borrow().clone().filter(|_| self.resumes);
        self.numbering.connect(resumed.as_ref());
        resumed.map(|mark| mark.position)
    }

    #[inline]
    pub fn judge(&mut self, message: &[u8], csv: Option<&CsvLayout>) -> Verdict {
        let position = self.reader.read(message, csv).and_then(|bytes| str::from_utf8(bytes).ok());
        let Some(position) = position else { return Verdict::Unknown };
        let hash = xxh3_64(message);
        let verdict = match position.parse() {
            Ok(number) => self.numbering.judge(number, hash),
            Err(_) => Verdict::Known(MessageId::request(hash_parts(&[self.name.as_bytes(), message]), 0)),
        };
        if matches!(verdict, Verdict::Known(_) | Verdict::Unknown) {
            position.clone_into(&mut self.received.position);
            (self.received.epoch, self.received.hash) = (self.numbering.epoch(), hash);
        }
        verdict
    }

    /// `receipt` covers every message judged so far.
    pub fn sent(&mut self, receipt: Receipt) {
        if !self.received.position.is_empty() {
            self.pending.push(receipt, self.received.clone());
            self.received.position.clear();
        }
    }

    pub fn is_settled(&self) -> bool {
        self.pending.is_empty()
    }

    /// Waits for the next position that may be acknowledged. Cancel-safe.
    pub async fn next_durable(&mut self) -> Result<String, Closed> {
        let mark = self.pending.next().await?;
        self.durable.send_replace(Some(mark.clone()));
        Ok(mark.position)
    }

    /// Stores the durable position about once a second, and a last time after `self` is dropped.
    pub fn saver(&self) -> impl Future<Output = Result<(), FeedError>> + use<> {
        let (name, positions, resumes) = (self.name.clone(), self.positions.clone(), self.resumes);
        let mut durable = self.durable.subscribe();
        async move {
            while resumes && durable.changed().await.is_ok() {
                let mark = durable.borrow_and_update().clone();
                if let Some(mark) = mark {
                    positions.save_json(&name, &mark).await?;
                }
                let _ = tokio::time::timeout(SAVE_EVERY, durable.clone().wait_for(|_| false)).await;
            }
            Ok(())
        }
    }
}
