//! Messages that arrived together. Queues carry chunks, so that no stage pays per message for hand-over.

use std::ops::Range;
use std::sync::Arc;

use crate::{Context, Message, MessageId};

/// Messages that share a context and a receive time, in one buffer of under 4 GiB.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub context: Arc<Context>,
    /// Nanoseconds since 1970.
    pub received_ns: i64,
    data: Vec<u8>,
    entries: Vec<Entry>,
    /// Used in place of `entries`, never with them.
    lines: Vec<Line>,
}

#[derive(Debug, Clone)]
struct Entry {
    span: Range<u32>,
    id: MessageId,
}

/// An entry whose id is only a line number. A full one is several times the size of a short record.
#[derive(Debug, Clone)]
struct Line {
    span: Range<u32>,
    number: u64,
}

impl Chunk {
    pub fn new(context: Arc<Context>, received_ns: i64) -> Self {
        Self::over(context, received_ns, Vec::new())
    }

    /// A chunk whose messages lie in `data` already. [`Self::mark`] says where.
    pub fn over(context: Arc<Context>, received_ns: i64, data: Vec<u8>) -> Self {
        Self { context, received_ns, data, entries: Vec::new(), lines: Vec::new() }
    }

    /// A chunk with room for about as many messages as `self` has, and none yet.
    pub fn successor(&self) -> Self {
        let room = |len: usize| len + len / 16;
        Self {
            entries: Vec::with_capacity(room(self.entries.len())),
            lines: Vec::with_capacity(room(self.lines.len())),
            ..Self::new(self.context.clone(), self.received_ns)
        }
    }

    /// Gives the messages their bytes, for a reader that marked them while it still needed the buffer.
    pub fn with_data(self, data: Vec<u8>) -> Self {
        Self { data, ..self }
    }

    /// Adds a copy of a message.
    #[inline]
    pub fn push(&mut self, id: MessageId, bytes: &[u8]) {
        let start = self.data.len();
        self.data.extend_from_slice(bytes);
        self.mark(id, start..self.data.len());
    }

    /// Adds the message that lies at `span` of [`Self::data`].
    #[inline]
    pub fn mark(&mut self, id: MessageId, span: Range<usize>) {
        self.entries.push(Entry { span: span.start as u32..span.end as u32, id });
    }

    /// [`Self::mark`] for a chunk of a file that is not hashed. All its messages must be added this way.
    #[inline]
    pub fn mark_line(&mut self, number: u64, span: Range<usize>) {
        self.lines.push(Line { span: span.start as u32..span.end as u32, number });
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn len(&self) -> usize {
        self.entries.len() + self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that the chunk holds, which is what queues count.
    pub fn weight_bytes(&self) -> usize {
        size_of::<Self>()
            + self.data.capacity()
            + self.entries.capacity() * size_of::<Entry>()
            + self.lines.capacity() * size_of::<Line>()
    }

    #[inline]
    pub fn message(&self, index: usize) -> Message<'_> {
        let (span, id) = match self.lines.get(index) {
            Some(Line { span, number }) => (span, MessageId::file(*number, 0)),
            None => (&self.entries[index].span, self.entries[index].id),
        };
        let bytes = &self.data[span.start as usize..span.end as usize];
        Message { bytes, id, received_ns: self.received_ns, context: &self.context }
    }

    pub fn messages(&self) -> impl ExactSizeIterator<Item = Message<'_>> {
        (0..self.len()).map(|index| self.message(index))
    }
}
