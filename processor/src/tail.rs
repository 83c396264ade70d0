//! Follows a feed's log beside the consumer group: its messages, or the rows that they give. It writes nothing.

use std::sync::Arc;
use std::time::Duration;

use feedlog_common::Kafka;
use feedlog_common::kafka::Follower;
use feedlog_model::Message;
use feedlog_transform::{Plan, Reject, Sink, Steps, Transformer, Value};

use crate::Error;
use crate::cql::cell::MILLISECOND_NS;
use crate::records::{Opener, Records};

/// How long to wait after finding nothing new.
const IDLE: Duration = Duration::from_millis(100);

pub struct Tail {
    follower: Follower,
    opener: Opener,
    ours: bool,
    from_ns: Option<i64>,
}

/// Where a message stands in its feed's topic.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub partition: i32,
    pub offset: i64,
}

impl Tail {
    /// Begins with the messages received since `from_ns`, or else with the next one.
    pub async fn open(kafka: &Kafka, feed: &str, from_ns: Option<i64>) -> Result<Self, Error> {
        let (pipeline, topic) = (kafka.pipeline(), kafka.feed_topic(feed).name);
        let from_ms = from_ns.map(|from_ns| from_ns.div_euclid(MILLISECOND_NS));
        Ok(Self {
            follower: Follower::new(kafka, topic.clone(), from_ms).await?,
            opener: Opener::new(pipeline, feed, topic),
            ours: pipeline.feeds[feed].kafka.is_none(),
            from_ns,
        })
    }

    /// Calls `show` with each message, each partition's in order, until it says `false`.
    pub async fn follow<E: From<Error>>(
        &mut self,
        mut show: impl FnMut(&Message<'_>, Position) -> Result<bool, E>,
    ) -> Result<(), E> {
        loop {
            let mut scan = self.follower.news().await.map_err(Error::from)?;
            while let Some(records) = Records::take(&mut scan, self.ours).await.map_err(Error::from)? {
                for index in 0..records.len() {
                    let message = self.opener.open(&records, index).map_err(Error::from)?;
                    let (partition, offset) = records.origin(index);
                    // A spool drains late, so older messages may stand behind the first wanted one.
                    let is_wanted = self.from_ns.is_none_or(|from_ns| message.received_ns >= from_ns);
                    if is_wanted && !show(&message, Position { partition, offset })? {
                        return Ok(());
                    }
                }
            }
            drop(scan);
            tokio::time::sleep(IDLE).await;
        }
    }
}

/// Gives the rows of one table, as a processor with this pipeline file would.
pub struct Rows {
    transformer: Transformer,
    table: usize,
}

impl Rows {
    /// `table` is a position among the pipeline's tables.
    pub fn new(kafka: &Kafka, steps: &Steps, table: usize) -> Result<Self, Error> {
        let pipeline = kafka.pipeline();
        let plan = Plan::compile(pipeline, steps)?;
        Ok(Self { transformer: Transformer::new(Arc::new(plan))?, table })
    }

    /// Calls `show` with each row of the message, and each rejection that would be a dead letter.
    pub fn of(&mut self, message: &Message<'_>, show: impl FnMut(Result<&[Value<'_>], Reject>)) {
        self.transformer.apply(message, &mut OneTable { table: self.table, show });
    }
}

struct OneTable<F> {
    table: usize,
    show: F,
}

impl<F: FnMut(Result<&[Value<'_>], Reject>)> Sink for OneTable<F> {
    fn row(&mut self, table: usize, values: &[Value<'_>], _element: &[u8]) {
        if table == self.table {
            (self.show)(Ok(values));
        }
    }

    fn reject(&mut self, reject: Reject) {
        if reject.table.is_none_or(|table| table == self.table) {
            (self.show)(Err(reject));
        }
    }
}
