//! Feeds to files in one process, with no servers: what `feedlog run` does, as a library.
//!
//! Each feed fills its own queue. Worker threads take whole chunks, run the same transform as the
//! processor, and encode their own rows. Results are written in input order, so the output is the same
//! for any number of threads.
//!
//! ```no_run
//! use feedlog_job::{Job, Pipeline};
//!
//! let pipeline = Pipeline::parse(&std::fs::read_to_string("feedlog.yaml")?, "feedlog.yaml")?;
//! let summary = Job::new(pipeline).threads(4).run()?;
//! println!("{} rows, {} rejected", summary.progress.rows, summary.progress.rejected);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod execute;
mod files;
mod inputs;
mod job;
mod ordered;
mod outputs;
mod prepare;
mod rejects;
mod report;
mod sort;
mod worker;
pub mod write;

pub use feedlog_feeds as feeds;
pub use feedlog_model::Pipeline;
pub use feedlog_transform as transform;
pub use job::{Job, Running};
pub use outputs::check;
pub use rejects::Rejected;
pub use report::{JobError, Progress, Summary};
