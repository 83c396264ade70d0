//! Sends the records of one file after another, and saves each position once its records are durable.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use feedlog_model::{Chunk, now_ns};
use futures::executor::block_on;
use futures::future::try_join_all;
use tokio::sync::mpsc;

use super::mark::Mark;
use super::open::Opened;
use super::pipe::Pipe;
use super::scan::{Filled, Scanner};
use super::{FileError, FileSource, Found};
use crate::{Closed, FeedError, Link, Positions, Receipt};

/// How many chunks may have been sent and not yet have their position saved.
pub(super) const UNSAVED_CHUNKS: usize = 4096;

/// Why the reading of a file ended early.
#[derive(Debug)]
pub(super) enum Stop {
    Cancelled,
    /// This file is at fault, and others may be read.
    File(FileError),
    Feed(FeedError),
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl From<Closed> for Stop {
    fn from(closed: Closed) -> Self {
        Self::Feed(closed.into())
    }
}

/// A position that may be saved once its receipt resolves.
pub(super) struct Unsaved {
    receipt: Receipt,
    name: String,
    mark: Mark,
}

/// Saves the latest position of each file, in rounds, so that a slow store means fewer saves.
pub(super) async fn save_positions(
    positions: &(dyn Positions + 'static),
    mut unsaved: mpsc::Receiver<Unsaved>,
) -> Result<(), FeedError> {
    let mut held = unsaved.recv().await;
    while let Some(first) = &mut held {
        first.receipt.durable().await?;
        let mut latest = HashMap::new();
        while let Some(durable) = held.take_if(|next| next.receipt.is_durable()) {
            latest.insert(durable.name, durable.mark);
            held = unsaved.try_recv().ok();
        }
        try_join_all(latest.iter().map(|(name, mark)| positions.save_json(name, mark))).await?;
        if held.is_none() {
            held = unsaved.recv().await;
        }
    }
    Ok(())
}

/// It blocks, so it has a thread of its own.
pub(super) struct Reader<'a> {
    pub source: &'a FileSource,
    pub link: &'a Link,
    pub unsaved: mpsc::Sender<Unsaved>,
}

/// What has been sent of each text of a file, by the name of its position. It runs ahead of the store.
pub(super) type Sent = HashMap<String, Mark>;

impl Reader<'_> {
    pub fn read_all(&self) -> Result<(), Stop> {
        for file in self.source.find()? {
            self.read(&file, &mut Sent::new())?;
        }
        Ok(())
    }

    /// Sends what is new in `file`. For a plain file, returns the scanner as it stands at the end.
    pub fn read(&self, file: &Found, sent: &mut Sent) -> Result<Option<Scanner>, Stop> {
        let FileSource { settings, rules, read_bytes, .. } = self.source;
        let failed = |cause| FileError::read(&file.path, cause);
        let scanner = |suffix: &str, resume| {
            Scanner::new(rules.clone(), self.link.context(format!("{}{suffix}", file.name)), resume)
        };
        if file.metadata.is_none() {
            let mut pipe = Pipe::open(&file.path, settings.encoding).map_err(failed)?;
            let text = Text { path: &file.path, position: None, is_complete: true, blocks_after_cancel: 8 };
            let mut scanner = scanner("", None);
            self.send(&mut scanner, &mut pipe, &text, sent)?;
            // A pipe cannot be opened again for its header, so this tells of it even if no record has.
            self.link.outlet.send_blocking(Chunk::new(scanner.context().clone(), now_ns()))?;
            return Ok(None);
        }
        let mut opened = Opened::new(&file.path, read_bytes.clone()).map_err(failed)?;
        let is_compressed = opened.is_compressed();
        let mut last_scanner = None;
        for part in opened.parts().map_err(failed)? {
            let position = rules.hashes.then(|| self.position_name(file, &part.suffix));
            let mut resume = position.as_ref().map_or(Ok(None), |name| self.resume_mark(name, sent))?;
            let text = Text {
                path: &file.path,
                position,
                is_complete: is_compressed || !settings.watch,
                blocks_after_cancel: 0,
            };
            last_scanner = loop {
                let mut scanner = scanner(&part.suffix, resume.take());
                let mut bytes = opened.text(&part, settings.encoding).map_err(failed)?;
                match self.send(&mut scanner, &mut bytes, &text, sent)? {
                    Outcome::Read => break Some(scanner),
                    Outcome::Replaced => {
                        tracing::info!(path = ?file.path, "the file has changed; reading all of it")
                    }
                }
            };
        }
        Ok(last_scanner.filter(|_| !is_compressed))
    }

    /// Goes on where `scanner` stopped, with the bytes that were appended to a plain file since.
    pub fn read_appended(
        &self,
        file: &Found,
        scanner: &mut Scanner,
        appended: &mut dyn Read,
        sent: &mut Sent,
    ) -> Result<(), Stop> {
        let text = Text {
            path: &file.path,
            position: Some(self.position_name(file, "")),
            is_complete: false,
            blocks_after_cancel: 0,
        };
        self.send(scanner, appended, &text, sent).map(drop)
    }

    fn send(
        &self,
        scanner: &mut Scanner,
        bytes: &mut dyn Read,
        text: &Text,
        sent: &mut Sent,
    ) -> Result<Outcome, Stop> {
        let mut blocks_after_cancel = text.blocks_after_cancel;
        loop {
            let filled = scanner.fill(bytes).map_err(|cause| FileError::read(text.path, cause))?;
            let is_cancelled = self.link.host.cancel.is_cancelled();
            // On the way out, the lines that wait for a layout to be settled go too.
            let progress = if is_cancelled && filled == Filled::Pause { Filled::End } else { filled };
            let chunks = scanner.cut(progress, text.is_complete && filled == Filled::End);
            let chunks = chunks.map_err(|cause| FileError::Layout { path: text.path.to_owned(), cause })?;
            if scanner.is_replaced(filled) {
                return Ok(Outcome::Replaced);
            }
            for (chunk, mark) in chunks {
                let receipt = self.link.outlet.send_blocking(chunk)?;
                if let Some(name) = &text.position {
                    sent.insert(name.clone(), mark);
                    self.unsaved
                        .blocking_send(Unsaved { receipt, name: name.clone(), mark })
                        .map_err(|_| Closed)?;
                }
            }
            match filled {
                Filled::End => {
                    if text.is_complete && scanner.read_bytes() == 0 {
                        tracing::warn!(file = ?scanner.context().source, "the file is empty");
                    }
                    return Ok(Outcome::Read);
                }
                Filled::Block if is_cancelled && blocks_after_cancel > 0 => blocks_after_cancel -= 1,
                Filled::Block | Filled::Pause if is_cancelled => return Err(Stop::Cancelled),
                Filled::Block | Filled::Pause => {}
            }
        }
    }

    fn position_name(&self, file: &Found, suffix: &str) -> String {
        let path = std::path::absolute(&file.path).unwrap_or_else(|_| file.path.clone());
        format!("file/{}/{}{suffix}", self.link.feed, path.display())
    }

    fn resume_mark(&self, name: &str, sent: &Sent) -> Result<Option<Mark>, Stop> {
        if let Some(mark) = sent.get(name) {
            return Ok(Some(*mark));
        }
        let host = &self.link.host;
        let stored = block_on(host.cancel.run_until_cancelled(host.positions.load_json(name)));
        stored.ok_or(Stop::Cancelled)?.map_err(Stop::Feed)
    }
}

struct Text<'a> {
    path: &'a Path,
    /// The name under which its position is stored, if one is.
    position: Option<String>,
    is_complete: bool,
    /// What has been taken from a pipe exists nowhere else, so it is sent before stopping.
    blocks_after_cancel: usize,
}

enum Outcome {
    Read,
    /// It is not the text that the position was about. Nothing was sent.
    Replaced,
}
