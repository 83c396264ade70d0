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
}

#[derive(Debug, Clone)]
struct Entry {
    span: Range<u32>,
    id: MessageId,
}

impl Chunk {
    pub fn new(context: Arc<Context>, received_ns: i64) -> Self {
        Self::over(context, received_ns, Vec::new())
    }

    /// A chunk whose messages lie in `data` already. [`Self::mark`] says where.
    pub fn over(context: Arc<Context>, received_ns: i64, data: Vec<u8>) -> Self {
        Self { context, received_ns, data, entries: Vec::new() }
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

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The memory that the chunk holds, which is what queues count.
    pub fn weight_bytes(&self) -> usize {
        size_of::<Self>() + self.data.capacity() + self.entries.capacity() * size_of::<Entry>()
    }

    #[inline]
    pub fn message(&self, index: usize) -> Message<'_> {
        let Entry { span, id } = &self.entries[index];
        let bytes = &self.data[span.start as usize..span.end as usize];
        Message { bytes, id: *id, received_ns: self.received_ns, context: &self.context }
    }

    pub fn messages(&self) -> impl ExactSizeIterator<Item = Message<'_>> {
        (0..self.len()).map(|index| self.message(index))
    }
}
