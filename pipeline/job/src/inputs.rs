//! Runs a job's feeds, and joins their queues into one stream of chunks.
//!
//! Feeds that come to an end are taken one after another, in the pipeline file's order, so that a table
//! which several of them fill is the same every time. Live feeds are taken as their messages arrive.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use feedlog_feeds::file::{FileSource, Found};
use feedlog_feeds::{Confirmer, FeedError, Host, Inlet, Item, Parcel, Source};
use feedlog_model::Problem;
use feedlog_model::config::Feed;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{Job, JobError};

/// A parcel, with the way to tell its feed that it has been written.
pub(crate) type Delivery = (Parcel, Confirmer);

/// One feed, before it runs.
pub(crate) struct Input {
    pub name: String,
    source: Arc<dyn Source>,
    files: Option<Arc<FileSource>>,
    pub found: Vec<Found>,
    /// It has no end of its own.
    is_endless: bool,
    queue_bytes: usize,
}

impl Input {
    pub fn new(job: &Job, name: &str, feed: &Feed, needs_ids: bool) -> Result<Self, JobError> {
        let input = |source, is_endless| {
            let (name, queue_bytes) = (name.to_owned(), feed.queue.0);
            Self { name, source, files: None, found: Vec::new(), is_endless, queue_bytes }
        };
        if let Some(source) = job.sources.get(name) {
            return Ok(input(source.clone(), true));
        }
        if let Some(settings) = &feed.file {
            let files = FileSource::new(&job.pipeline, feed, settings.clone());
            let files = Arc::new(if needs_ids { files } else { files.without_hashes() });
            let found = files.find().map_err(|error| failed(name, FeedError::other(error)))?;
            return Ok(Self { files: Some(files.clone()), found, ..input(files, settings.watch) });
        }
        let source = feedlog_feeds::configured(&job.pipeline, feed)
            .map_err(|error| failed(name, error))?
            .ok_or_else(|| {
                let message =
                    "a job reads this feed by itself, so it needs a kind other than `kafka`, such as `file`";
                job.pipeline.problems(vec![Problem::new(["feeds", name], message)])
            })?;
        Ok(input(source, true))
    }

    /// What it gives cannot be read a second time.
    pub fn is_live(&self) -> bool {
        self.is_endless || self.found.iter().any(|file| file.metadata.is_none())
    }

    /// The CSV column names of its regular files.
    pub fn column_names(&self) -> Result<Vec<Vec<String>>, JobError> {
        let names = self.files.as_ref().map_or(Ok(Vec::new()), |files| files.column_names());
        names.map_err(|error| failed(&self.name, FeedError::other(error)))
    }

    pub fn read_bytes(&self) -> u64 {
        self.files.as_ref().map_or(0, |files| files.read_bytes())
    }

    /// Whether it has an end, and was stopped before it.
    pub fn was_cut_short(&self) -> bool {
        !self.is_live() && self.files.as_ref().is_some_and(|files| !files.has_read_all())
    }
}

fn failed(feed: &str, source: FeedError) -> JobError {
    JobError::Feed { feed: feed.to_owned(), source }
}

/// A running feed's queue.
pub(crate) struct Queue {
    inlet: Inlet,
    peeked: Vec<Parcel>,
    is_endless: bool,
}

impl Queue {
    /// Waits for the feed's first chunk, and gives the column names that came with it.
    pub fn first_column_names(&mut self) -> Vec<String> {
        while let Some(parcel) = self.inlet.recv() {
            if let Item::Messages(chunk) = &parcel.item {
                let names = chunk.context.csv.as_ref().map(|layout| layout.names.clone());
                self.peeked.push(parcel);
                return names.unwrap_or_default();
            }
            self.inlet.confirmer().confirm_through(parcel.ticket);
        }
        Vec::new()
    }

    fn forward(self, deliveries: &Sender<Delivery>) {
        let parcels = self.peeked.into_iter().chain(std::iter::from_fn(|| self.inlet.recv()));
        for parcel in parcels {
            if deliveries.send((parcel, self.inlet.confirmer())).is_err() {
                return;
            }
        }
    }
}

/// The stream ends when every feed has.
pub(crate) fn join(queues: Vec<Queue>) -> Result<Receiver<Delivery>, JobError> {
    // The feeds' own queues hold the bytes. This only keeps the next chunks at hand.
    let (sender, deliveries) = crossbeam_channel::bounded(2);
    let (endless, finite): (Vec<_>, Vec<_>) = queues.into_iter().partition(|queue| queue.is_endless);
    for lane in endless.into_iter().map(|queue| vec![queue]).chain([finite]) {
        let sender = sender.clone();
        let forward = move || lane.into_iter().for_each(|queue| queue.forward(&sender));
        std::thread::Builder::new().name("lane".into()).spawn(forward).map_err(JobError::Thread)?;
    }
    Ok(deliveries)
}

/// The running feeds. Dropping this ends them.
pub(crate) struct Feeds {
    runtime: Option<Runtime>,
    tasks: Vec<JoinHandle<Result<(), JobError>>>,
    /// Ends every feed, files too.
    abort: CancellationToken,
}

impl Feeds {
    pub fn start(job: &Job, inputs: &[Input]) -> Result<(Self, Vec<Queue>), JobError> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).enable_all().build().map_err(JobError::Thread)?;
        let abort = CancellationToken::new();
        let live = Host::new(&job.pipeline, abort.child_token());
        // Beside a recording, files are read to their end: stopping them would spoil the shared outputs.
        let stopped = if inputs.iter().any(Input::is_live) { live.cancel.clone() } else { abort.clone() };
        let stop = job.stop.clone();
        runtime.spawn(async move {
            stop.cancelled().await;
            stopped.cancel();
        });
        let (mut tasks, mut queues) = (Vec::new(), Vec::new());
        for input in inputs {
            let (outlet, inlet) = feedlog_feeds::queue(input.queue_bytes);
            queues.push(Queue { inlet, peeked: Vec::new(), is_endless: input.is_endless });
            let host = if input.is_live() { live.clone() } else { Host::new(&job.pipeline, abort.clone()) };
            let (name, source, abort) = (input.name.clone(), input.source.clone(), abort.clone());
            let drain = job.pipeline.limits.drain.0;
            tasks.push(runtime.spawn(async move {
                let result = tokio::select! {
                    result = host.run(&name, source, outlet) => result,
                    () = overdue(&host.cancel, drain) => Ok(()),
                };
                result.map_err(|error| failed(&name, error)).inspect_err(|_| abort.cancel())
            }));
        }
        Ok((Self { runtime: Some(runtime), tasks, abort }, queues))
    }

    /// The failure that has ended the feeds, if one has. It explains whatever else went wrong at the start.
    pub fn failure(&mut self) -> Option<JobError> {
        self.abort.is_cancelled().then(|| self.outcome().err()).flatten()
    }

    /// The first failure, once the stream of chunks has ended.
    pub fn outcome(&mut self) -> Result<(), JobError> {
        self.tasks
            .drain(..)
            .try_for_each(|task| futures::executor::block_on(task).unwrap_or(Err(JobError::Panicked)))
    }
}

async fn overdue(cancel: &CancellationToken, drain: Duration) {
    cancel.cancelled().await;
    tokio::time::sleep(drain).await;
}

impl Drop for Feeds {
    fn drop(&mut self) {
        self.abort.cancel();
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
