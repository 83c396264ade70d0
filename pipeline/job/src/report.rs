//! What a job tells the program that runs it.

use std::path::PathBuf;

use feedlog_feeds::FeedError;
use feedlog_model::Problems;
use feedlog_transform::StepFailure;
use indexmap::IndexMap;
use serde::Serialize;

use crate::Rejected;
use crate::write::WriteError;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Read from files so far, before decompression.
    pub read_bytes: u64,
    /// The size of all input files. `None` where a feed is live, and so has no end to measure against.
    pub total_bytes: Option<u64>,
    pub messages: u64,
    /// Over all tables.
    pub rows: u64,
    pub rejected: u64,
    /// All input has been read, and sorted tables are being written.
    pub is_sorting: bool,
}

/// A job whose outputs are all in place.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub progress: Progress,
    /// Each table that has a file, with its count of rows.
    pub tables: IndexMap<String, u64>,
    /// Where the rejected rows are, if there were any.
    pub rejects_file: Option<PathBuf>,
    /// The first few of them, to show.
    pub first_rejected: Vec<Rejected>,
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("the pipeline cannot run as a job")]
    Pipeline(#[from] Problems),
    #[error("feed `{feed}`")]
    Feed { feed: String, source: FeedError },
    #[error(transparent)]
    Step(#[from] StepFailure),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("cannot sort in {folder:?}")]
    Sort { folder: PathBuf, source: std::io::Error },
    #[error("stopped before the end of the input, so no file was written")]
    Stopped,
    /// A live feed cannot be read again, so its rows outlast a failure under their temporary names.
    #[error("the job failed, and what it had recorded is in {files:?}")]
    Partial { files: Vec<PathBuf>, source: Box<JobError> },
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
    #[error("the job panicked")]
    Panicked,
}
