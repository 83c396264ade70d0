//! Setting a job up, and running it in the foreground or the background.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use feedlog_feeds::Source;
use feedlog_model::Pipeline;
use feedlog_transform::Steps;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::execute::execute;
use crate::{JobError, Progress, Summary};

type Listener = Box<dyn Fn(Progress) + Send + Sync>;

/// A pipeline's feeds, to the files that its tables name.
pub struct Job {
    pub(crate) pipeline: Pipeline,
    pub(crate) steps: Steps,
    pub(crate) sources: HashMap<String, Arc<dyn Source>>,
    pub(crate) threads: usize,
    pub(crate) rejects_file: PathBuf,
    pub(crate) stop: CancellationToken,
    progress: Arc<Mutex<Progress>>,
    listener: Option<Listener>,
}

impl Job {
    pub fn new(pipeline: Pipeline) -> Self {
        Self {
            rejects_file: pipeline.file.with_extension(feedlog_feeds::file::REJECTS_EXTENSION),
            pipeline,
            steps: Steps::default(),
            sources: HashMap::new(),
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            stop: CancellationToken::new(),
            progress: Arc::default(),
            listener: None,
        }
    }

    /// How many workers transform rows. One per core by default, and at least one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// The steps that the pipeline's tables may name.
    pub fn steps(self, steps: Steps) -> Self {
        Self { steps, ..self }
    }

    /// Fills `feed` from the program's own source, whatever kind the pipeline gives it.
    pub fn source(mut self, feed: impl Into<String>, source: Arc<dyn Source>) -> Self {
        self.sources.insert(feed.into(), source);
        self
    }

    /// Where rejected rows go, in the format that the extension names. By default it lies beside the
    /// pipeline file: `feedlog.rejects.csv` for `feedlog.yaml`.
    pub fn rejects_file(self, path: impl Into<PathBuf>) -> Self {
        Self { rejects_file: path.into(), ..self }
    }

    /// Calls `listener` from a worker after every chunk, one call at a time. It should be quick.
    pub fn on_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Makes `stop` do what [`Running::stop`] does.
    pub fn stop_on(self, stop: &CancellationToken) -> Self {
        Self { stop: stop.child_token(), ..self }
    }

    /// Runs until every feed has ended.
    pub fn run(self) -> Result<Summary, JobError> {
        self.spawn()?.wait()
    }

    /// Starts the job on threads of its own. It needs no async runtime, and disturbs none.
    pub fn spawn(self) -> Result<Running, JobError> {
        let (report, outcome) = oneshot::channel();
        let running = Running { progress: self.progress.clone(), stop: self.stop.clone(), outcome };
        let thread = std::thread::Builder::new().name("job".into());
        thread.spawn(move || report.send(execute(self)).ok()).map_err(JobError::Thread)?;
        Ok(running)
    }

    pub(crate) fn advance(&self, change: impl FnOnce(&mut Progress)) -> Progress {
        let progress = {
            let mut progress = self.progress.lock();
            change(&mut progress);
            *progress
        };
        self.listener.iter().for_each(|listener| listener(progress));
        progress
    }
}

/// A job in the background. Dropping this leaves it running.
#[derive(Debug)]
pub struct Running {
    progress: Arc<Mutex<Progress>>,
    stop: CancellationToken,
    outcome: oneshot::Receiver<Result<Summary, JobError>>,
}

impl Running {
    pub fn progress(&self) -> Progress {
        *self.progress.lock()
    }

    /// Ends the live feeds, after which the outputs are finished as usual. A job that only reads files
    /// would have half an output, so it writes none and fails with [`JobError::Stopped`].
    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn is_finished(&self) -> bool {
        !self.outcome.is_empty()
    }

    /// Blocks until the job has ended.
    pub fn wait(self) -> Result<Summary, JobError> {
        futures::executor::block_on(self.finished())
    }

    /// Resolves when the job has ended, on any executor.
    pub async fn finished(self) -> Result<Summary, JobError> {
        self.outcome.await.unwrap_or(Err(JobError::Panicked))
    }
}
