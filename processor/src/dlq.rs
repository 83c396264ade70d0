//! The dead letters that are waiting: listing, dropping, and processing them again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use feedlog_common::kafka::{Outgoing, Publisher, Reader, Scan};
use feedlog_common::{Kafka, KafkaError};
use feedlog_transform::Steps;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use serde::Serialize;

use crate::dead_letter::{HEADER, VERSION};
pub use crate::dead_letter::{Note, Place};
use crate::records::{Records, header_of};
use crate::store::{Rules, Store, Worker};
use crate::{Error, Progress};

#[derive(Debug, Clone, Serialize)]
pub struct Letter {
    pub id: String,
    #[serde(flatten)]
    pub note: Note,
    /// Its partition and offset in the dead-letter topic.
    #[serde(skip)]
    at: (i32, i64),
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Redriven {
    /// Dead letters that are gone.
    pub resolved: u64,
    /// Dead letters that the same messages give now.
    pub still_failing: u64,
}

/// The dead letters as they were when this was read.
pub struct DeadLetters {
    kafka: Kafka,
    reader: Reader,
    /// Oldest first.
    pub letters: Vec<Letter>,
}

impl DeadLetters {
    pub async fn read(kafka: &Kafka) -> Result<Self, Error> {
        let mut reader = Reader::new(kafka, kafka.dead_letter_topic().name)?;
        let logs = match reader.logs().await {
            Err(KafkaError::NoTopic(_)) => Vec::new(),
            logs => logs?,
        };
        let (mut scan, mut waiting) = (reader.scan(logs)?, HashMap::new());
        while let Some(record) = scan.next().await? {
            let id = String::from_utf8_lossy(record.key().unwrap_or_default()).into_owned();
            // A deletion has no header.
            let Some(note) = header_of(&record, HEADER) else {
                waiting.remove(&id);
                continue;
            };
            let note = serde_json::from_slice::<Note>(note).ok().filter(|note| note.version <= VERSION);
            let note = note.ok_or_else(|| {
                Error::Other(format!("the dead letter {id:?} is from a later release, or damaged"))
            })?;
            waiting.insert(id.clone(), Letter { id, note, at: (record.partition(), record.offset()) });
        }
        drop(scan);
        let mut letters: Vec<Letter> = waiting.into_values().collect();
        letters.sort_unstable_by_key(|letter| (letter.note.received_ns, letter.at));
        Ok(Self { kafka: kafka.clone(), reader, letters })
    }

    /// Calls `show` with each of `letters` and the bytes of its message.
    pub async fn each_message<E: From<Error>>(
        &mut self,
        letters: &[Letter],
        mut show: impl FnMut(&Letter, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut fetch = Fetch::new(&mut self.reader, letters.iter()).await?;
        while let Some((letter, record)) = fetch.next().await? {
            show(letter, record.payload().unwrap_or_default())?;
        }
        Ok(())
    }

    pub async fn delete(&self, letters: &[Letter]) -> Result<(), Error> {
        let topic: Arc<str> = self.kafka.dead_letter_topic().name.into();
        let deletion = |letter: &Letter| Outgoing {
            topic: topic.clone(),
            key: letter.id.clone().into_bytes(),
            value: None,
            headers: Vec::new(),
        };
        Ok(Publisher::new(&self.kafka).publish(&letters.iter().map(deletion).collect::<Vec<_>>()).await?)
    }

    /// Processes the messages of `chosen` with today's pipeline. Their dead letters that do not come again are
    /// deleted, after their rows are stored.
    pub async fn redrive(
        &mut self,
        chosen: &[Letter],
        steps: &Steps,
        progress: Progress<'_>,
    ) -> Result<Redriven, Error> {
        let store = Store::connect(self.kafka.pipeline(), steps).await?;
        let feeds = crate::feeds_filling(self.kafka.pipeline(), store.plan.tables(), None);
        if let Some(Letter { id, note, .. }) = chosen.iter().find(|letter| !feeds.contains(&letter.note.feed))
        {
            let feed = &note.feed;
            return Err(Error::Other(format!(
                "the dead letter {id} is of the feed {feed}, which no table reads now"
            )));
        }
        let mut redriven = Redriven::default();
        for feed in feeds {
            // A message is processed once, however many dead letters it has.
            let of_feed = chosen.iter().filter(|letter| letter.note.feed == feed);
            let messages: HashMap<_, &Letter> =
                of_feed.map(|letter| (letter.note.message(), letter)).collect();
            let again = self.process(&store, &feed, messages.values().copied(), progress).await?;
            let is_resolved = |letter: &&Letter| {
                letter.note.feed == feed
                    && messages.contains_key(&letter.note.message())
                    && !again.contains(letter.id.as_bytes())
            };
            let resolved: Vec<Letter> = self.letters.iter().filter(is_resolved).cloned().collect();
            self.delete(&resolved).await?;
            redriven.resolved += resolved.len() as u64;
            redriven.still_failing += again.len() as u64;
        }
        Ok(redriven)
    }

    /// Returns the ids of the dead letters that the messages give now.
    async fn process(
        &mut self,
        store: &Arc<Store>,
        feed: &str,
        letters: impl Iterator<Item = &Letter>,
        progress: Progress<'_>,
    ) -> Result<HashSet<Vec<u8>>, Error> {
        let mut fetch = Fetch::new(&mut self.reader, letters).await?;
        let mut worker = Worker::new(store, feed, Rules::rewrite())?;
        let (total, mut again) = (fetch.wanted.len() as u64, HashSet::new());
        while !fetch.wanted.is_empty() {
            let mut records = Records::default();
            while !records.is_full()
                && let Some((Letter { note, .. }, record)) = fetch.next().await?
            {
                records.push_as(&record, true, note.origin.partition, note.origin.offset);
            }
            let mut next = 0;
            while next < records.len() {
                let round = worker.derive(&records, next)?;
                next = round.messages.end;
                again.extend(worker.finish(round, &records).await?.into_iter().map(|letter| letter.key));
            }
            progress(feed, total - fetch.wanted.len() as u64, total);
        }
        worker.checkpoint().await;
        worker.close().map(|()| again)
    }
}

/// Reads the records of some dead letters, in one pass over the topic.
struct Fetch<'a> {
    scan: Scan<'a>,
    wanted: HashMap<(i32, i64), &'a Letter>,
}

impl<'a> Fetch<'a> {
    async fn new<'l: 'a>(
        reader: &'a mut Reader,
        letters: impl Iterator<Item = &'l Letter>,
    ) -> Result<Self, Error> {
        let wanted: HashMap<_, &Letter> = letters.map(|letter| (letter.at, letter)).collect();
        let logs = if wanted.is_empty() { Vec::new() } else { reader.logs().await? };
        Ok(Self { scan: reader.scan(logs)?, wanted })
    }

    async fn next(&mut self) -> Result<Option<(&'a Letter, BorrowedMessage<'a>)>, Error> {
        while !self.wanted.is_empty() {
            let changed =
                || Error::Other("the dead letters changed meanwhile; nothing is lost, run it again".into());
            let record = self.scan.next().await?.ok_or_else(changed)?;
            if let Some(letter) = self.wanted.remove(&(record.partition(), record.offset())) {
                return Ok(Some((letter, record)));
            }
        }
        Ok(None)
    }
}
