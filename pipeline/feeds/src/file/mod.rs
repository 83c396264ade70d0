//! The `file` feed: the one reader of CSV and JSON Lines behind ingest, `feedlog load` and `feedlog run`.
//!
//! A stored position is looked up by the file's path, and trusted only after the file has been hashed up
//! to it. A file that does not match is read from its start, which is harmless: records that are
//! unchanged keep their ids.

mod find;
mod mark;
mod open;
mod pipe;
mod read;
mod scan;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use feedlog_model::config::{Feed, FileFeed, Format};
use feedlog_model::csv::Ambiguity;
use feedlog_model::{Context, Pipeline};
use futures::future::BoxFuture;

pub use find::{Found, REJECTS_EXTENSION, STANDARD_INPUT};

use self::read::{Reader, Stop};
use self::scan::{Filled, Rules, Scanner};
use crate::{Abilities, FeedError, Link, Source};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("no file matches {0:?}")]
    NoMatch(PathBuf),
    #[error("{pattern:?} is not a pattern: {reason}")]
    Pattern { pattern: String, reason: &'static str },
    #[error("cannot read {path:?}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path:?}: {cause}")]
    Layout { path: PathBuf, cause: Ambiguity },
}

impl FileError {
    fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }
}

/// Reads the files of one feed.
#[derive(Debug)]
pub struct FileSource {
    folder: PathBuf,
    settings: FileFeed,
    rules: Rules,
    read_bytes: Arc<AtomicU64>,
    has_read_all: AtomicBool,
}

impl FileSource {
    /// Reads the files that `settings` names, in `feed`'s format. They need not be the feed's own.
    pub fn new(pipeline: &Pipeline, feed: &Feed, settings: FileFeed) -> Self {
        let csv = (feed.format == Format::Csv).then(|| feed.csv.clone());
        Self {
            folder: pipeline.resolve(""),
            settings,
            rules: Rules {
                csv,
                fix: feed.format == Format::Fix,
                max_record_bytes: pipeline.limits.message.0,
                hashes: true,
            },
            read_bytes: Arc::default(),
            has_read_all: AtomicBool::new(false),
        }
    }

    /// For a single pass whose ids nobody reads: they then hold only the line, and no position is kept.
    /// It has no effect with `watch`, which needs the hash to know a file again.
    pub fn without_hashes(mut self) -> Self {
        self.rules.hashes = self.settings.watch;
        self
    }

    /// The inputs that exist now. Without `watch`, a path that matches none is an error.
    pub fn find(&self) -> Result<Vec<Found>, FileError> {
        find::find(&self.folder, &self.settings.path, !self.settings.watch)
    }

    /// The CSV column names of each text in the regular files that exist now.
    pub fn column_names(&self) -> Result<Vec<Vec<String>>, FileError> {
        let mut names = Vec::new();
        for file in self.find()?.iter().filter(|file| file.metadata.is_some()) {
            let failed = |cause| FileError::read(&file.path, cause);
            let mut opened = open::Opened::new(&file.path, Arc::default()).map_err(failed)?;
            for part in opened.parts().map_err(failed)? {
                let mut text = opened.text(&part, self.settings.encoding).map_err(failed)?;
                let mut scanner = Scanner::new(self.rules.clone(), Context::default(), None);
                let mut filled = Filled::Block;
                while scanner.context().csv.is_none() && filled != Filled::End {
                    filled = scanner.fill(&mut text).map_err(failed)?;
                    scanner
                        .cut(filled, true)
                        .map_err(|cause| FileError::Layout { path: file.path.clone(), cause })?;
                }
                names.extend(scanner.context().csv.iter().map(|layout| layout.names.clone()));
            }
        }
        Ok(names)
    }

    /// How much has been read from regular files, before decompression.
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Ordering::Relaxed)
    }

    /// Whether a run has sent every record of every file, and was not stopped on the way.
    pub fn has_read_all(&self) -> bool {
        self.has_read_all.load(Ordering::Relaxed)
    }
}

impl Source for FileSource {
    fn abilities(&self) -> Abilities {
        Abilities::PATIENT
    }

    fn run(self: Arc<Self>, mut link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            let positions = link.host.positions.clone();
            let (unsaved, to_save) = tokio::sync::mpsc::channel(read::UNSAVED_CHUNKS);
            // The thread must end with this future, also when the future is dropped.
            link.host.cancel = link.host.cancel.child_token();
            let _stop_reading = link.host.cancel.clone().drop_guard();
            let reading = tokio::task::spawn_blocking(move || {
                let reader = Reader { source: &self, link: &link, unsaved };
                let result = if self.settings.watch { reader.watch() } else { reader.read_all() };
                self.has_read_all.store(result.is_ok(), Ordering::Relaxed);
                result
            });
            read::save_positions(&*positions, to_save).await?;
            match reading.await.map_err(|_| FeedError::Panicked)? {
                Ok(()) | Err(Stop::Cancelled) => Ok(()),
                Err(Stop::File(error)) => Err(FeedError::other(error)),
                Err(Stop::Feed(error)) => Err(error),
            }
        })
    }
}
