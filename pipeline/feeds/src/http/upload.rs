//! Reads a request's body, decompressed, within its own limit and the memory that all requests share.

use std::io::{self, Write};

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::refusal::Refusal;

/// A body in memory. Its share of the budget is held until it is dropped.
pub(super) struct Upload<'a> {
    pub bytes: Vec<u8>,
    budget: &'a Semaphore,
    held: Option<SemaphorePermit<'a>>,
    limit_bytes: usize,
    /// The setting that `limit_bytes` comes from.
    limit_name: &'static str,
}

impl<'a> Upload<'a> {
    pub fn new(budget: &'a Semaphore, limit_bytes: usize, limit_name: &'static str) -> Self {
        Self { bytes: Vec::new(), budget, held: None, limit_bytes, limit_name }
    }

    pub async fn read(&mut self, body: &mut Body, gzip: bool) -> Result<(), Refusal> {
        if body.size_hint().lower() > self.limit_bytes as u64 {
            return Err(self.too_large());
        }
        let copied = match gzip {
            true => {
                let mut decoder = flate2::write::MultiGzDecoder::new(self);
                copy(body, &mut decoder).await.and_then(|()| decoder.try_finish())
            }
            false => copy(body, self).await,
        };
        copied.map_err(|error| {
            error
                .downcast()
                .unwrap_or_else(|error| Refusal::Malformed(format!("cannot read the body: {error}")))
        })
    }

    fn too_large(&self) -> Refusal {
        Refusal::TooLarge(format!(
            "the body is larger than the limit of {} bytes ({})",
            self.limit_bytes, self.limit_name
        ))
    }
}

async fn copy(body: &mut Body, out: &mut impl Write) -> io::Result<()> {
    while let Some(frame) = body.frame().await {
        if let Some(data) = frame.map_err(io::Error::other)?.data_ref() {
            out.write_all(data)?;
        }
    }
    Ok(())
}

impl Write for Upload<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + data.len() > self.limit_bytes {
            return Err(io::Error::other(self.too_large()));
        }
        let more = u32::try_from(data.len()).ok().and_then(|bytes| self.budget.try_acquire_many(bytes).ok());
        let more = more.ok_or_else(|| io::Error::other(Refusal::Busy))?;
        match &mut self.held {
            Some(held) => held.merge(more),
            None => self.held = Some(more),
        }
        self.bytes.extend_from_slice(data);
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
