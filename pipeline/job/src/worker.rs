//! One thread's part of a job: a chunk of messages in, encoded rows out.

use std::io;
use std::sync::Arc;

use feedlog_model::{Chunk, Message};
use feedlog_transform::{Plan, Reason, Reject, Sink, Transformer, Value};

use crate::JobError;
use crate::rejects::{self, Rejected};
use crate::sort::{Place, Sorter, Unsorted};
use crate::write::{Block, Destination, Encoding, Unfit};

/// What the threads share of one output.
pub(crate) struct Table {
    pub destination: Destination,
    pub encoding: Encoding,
    pub sorter: Option<Sorter>,
}

impl Table {
    pub fn sort_failed(&self, source: io::Error) -> JobError {
        JobError::Sort { folder: self.destination.scratch_folder(), source }
    }
}

/// What one chunk gave.
#[derive(Default)]
pub(crate) struct Results {
    pub messages: u64,
    /// For each output: its count of rows, and those rows unless they wait to be sorted.
    pub rows: Vec<(u64, Option<Block>)>,
    pub first_rejected: Vec<Rejected>,
}

impl Results {
    pub fn bytes(&self) -> usize {
        self.rows.iter().flat_map(|(_, block)| block).map(Block::bytes).sum()
    }
}

pub(crate) struct Worker<'a> {
    plan: &'a Plan,
    transformer: Transformer,
    /// One for each of the plan's tables, and then one for the rejects.
    collectors: Vec<Collector<'a>>,
}

struct Collector<'a> {
    /// `None` for a table without a file.
    table: Option<&'a Table>,
    rows: u64,
    encoded: Vec<u8>,
    unsorted: Unsorted,
}

impl<'a> Worker<'a> {
    /// `tables` are the plan's and then the rejects. Each sorted one may hold `sort_bytes` of rows.
    pub fn new(
        plan: &'a Arc<Plan>,
        tables: &'a [Option<Table>],
        sort_bytes: usize,
    ) -> Result<Self, JobError> {
        let collector = |table: &'a Option<Table>| {
            let is_sorted = table.as_ref().is_some_and(|table| table.sorter.is_some());
            let unsorted = Unsorted::new(if is_sorted { sort_bytes } else { 0 });
            Collector { table: table.as_ref(), rows: 0, encoded: Vec::new(), unsorted }
        };
        Ok(Self {
            plan,
            transformer: Transformer::new(plan.clone())?,
            collectors: tables.iter().map(collector).collect(),
        })
    }

    /// `number` is the chunk's place in the input.
    pub fn process(&mut self, number: u64, chunk: &Chunk) -> Result<Results, JobError> {
        let mut sink = ChunkSink {
            plan: self.plan,
            collectors: &mut self.collectors,
            chunk,
            number,
            index: 0,
            last_quoted: None,
            first_rejected: Vec::new(),
        };
        let mut batch = self.transformer.batch(&chunk.context);
        for (index, message) in chunk.messages().enumerate() {
            sink.index = index;
            batch.apply(&message, &mut sink);
        }
        let first_rejected = sink.first_rejected;
        let rows = self.collectors.iter_mut().map(Collector::take).collect::<Result<_, _>>()?;
        Ok(Results { messages: chunk.len() as u64, rows, first_rejected })
    }

    /// Spills what is left to sort, and tears the steps down.
    pub fn finish(mut self) -> Result<(), JobError> {
        self.collectors.iter_mut().try_for_each(Collector::spill)?;
        Ok(self.transformer.finish()?)
    }
}

impl Collector<'_> {
    #[inline]
    fn push(&mut self, row: &[Value<'_>], chunk: u64) -> Result<(), Box<Unfit>> {
        let Some(Table { encoding, sorter, .. }) = self.table else { return Ok(()) };
        match sorter {
            None => encoding.encode(row, &mut self.encoded)?,
            Some(sorter) => {
                sorter.push(&mut self.unsorted, encoding, row, Place { chunk, row: self.rows })?
            }
        }
        self.rows += 1;
        Ok(())
    }

    fn take(&mut self) -> Result<(u64, Option<Block>), JobError> {
        if self.unsorted.is_full() {
            self.spill()?;
        }
        let block = self.table.filter(|_| !self.encoded.is_empty()).map(|table| {
            // The next chunk is likely to give about as much.
            let next = Vec::with_capacity(self.encoded.len() + self.encoded.len() / 8);
            table.encoding.pack(std::mem::replace(&mut self.encoded, next))
        });
        Ok((std::mem::take(&mut self.rows), block))
    }

    fn spill(&mut self) -> Result<(), JobError> {
        let Some(table @ Table { sorter: Some(sorter), .. }) = self.table else { return Ok(()) };
        sorter.spill(&mut self.unsorted).map_err(|error| table.sort_failed(error))
    }
}

struct ChunkSink<'a, 'b> {
    plan: &'a Plan,
    collectors: &'a mut [Collector<'b>],
    chunk: &'a Chunk,
    number: u64,
    /// Of the message that is being transformed.
    index: usize,
    /// The last message whose bytes went to the rejects. One message may have thousands of bad elements.
    last_quoted: Option<usize>,
    first_rejected: Vec<Rejected>,
}

impl Sink for ChunkSink<'_, '_> {
    #[inline]
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        if let Err(unfit) = self.collectors[table].push(values, self.number) {
            let Unfit { column, detail } = *unfit;
            let (table, element, column) = (Some(table), element.to_vec(), Some(column));
            self.reject(Reject { table, element, column, reason: Reason::OutOfRange, detail });
        }
    }

    #[cold]
    fn reject(&mut self, reject: Reject) {
        let message: Message = self.chunk.message(self.index);
        let table = reject.table.map(|table| self.plan.tables()[table].name.clone());
        let rejected = Rejected::new(&message, table, reject);
        let is_first = self.last_quoted.replace(self.index) != Some(self.index);
        let record = is_first.then(|| String::from_utf8_lossy(message.bytes));
        let rejects = &mut self.collectors[self.plan.tables().len()];
        rejects
            .push(&rejected.row(record.as_deref()), self.number)
            .expect("text and bigints fit every format");
        if self.first_rejected.len() < rejects::SHOWN {
            self.first_rejected.push(rejected);
        }
    }
}
