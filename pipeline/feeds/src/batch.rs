//! Gathers the messages of one read into chunks, with refusal records in their place among them.

use std::sync::Arc;

use feedlog_model::{Chunk, Context, MessageId};

use crate::{Closed, Outlet, Receipt, refusal};

pub(crate) struct Batch {
    context: Arc<Context>,
    received_ns: i64,
    expected_bytes: usize,
    chunks: Vec<Chunk>,
}

impl Batch {
    pub fn new(context: &Arc<Context>, received_ns: i64, expected_bytes: usize) -> Self {
        Self { context: context.clone(), received_ns, expected_bytes, chunks: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, id: MessageId, bytes: &[u8]) {
        match self.chunks.last_mut().filter(|chunk| chunk.context.refused.is_none()) {
            Some(chunk) => chunk.push(id, bytes),
            None => {
                let data = Vec::with_capacity(std::mem::take(&mut self.expected_bytes));
                let mut chunk = Chunk::over(self.context.clone(), self.received_ns, data);
                chunk.push(id, bytes);
                self.chunks.push(chunk);
            }
        }
    }

    pub fn refuse(&mut self, id: MessageId, head: &[u8], reason: String) {
        tracing::warn!(feed = %self.context.feed, "refused a message: {reason}");
        self.chunks.push(refusal(&self.context, id, self.received_ns, head, reason));
    }

    /// Sends what was gathered, and returns the receipt that covers it, if there was anything.
    pub async fn send(&mut self, outlet: &Outlet) -> Result<Option<Receipt>, Closed> {
        let mut receipt = None;
        for chunk in self.chunks.drain(..) {
            receipt = Some(outlet.send(chunk).await?);
        }
        Ok(receipt)
    }
}
