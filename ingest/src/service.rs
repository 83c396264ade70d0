//! One run of ingest: it starts the feeds, follows changes to the pipeline, and drains within the deadline.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use feedlog_common::Kafka;
use feedlog_common::instance::Role;
use feedlog_common::metrics::ingest::SPOOL_CAPACITY;
use feedlog_common::tuning::{self, Tuning};
use feedlog_feeds::{FeedError, Host, MemoryPositions, Source};
use feedlog_model::{Origin, Problem, Problems};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::captures::Captures;
use crate::plan::{Plan, plans};
use crate::running::Running;
use crate::spool::Quota;
use crate::state::StateTopic;
use crate::supervise::Supervisor;
use crate::{Ingest, IngestError};

/// How long the last capture intervals may take, after Kafka has just confirmed their messages.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// How long sources wait at the start to learn whether they are paused.
const TUNING_WAIT: Duration = Duration::from_secs(2);
/// What all feeds rest on, and a reload therefore cannot change.
const FIXED_KEYS: [&str; 4] = ["name", "kafka", "limits", "spool"];

/// Dropping it stops everything that it started.
pub struct Service<'a> {
    pub ingest: &'a Ingest,
    pub host: Host,
    pub state: Arc<StateTopic>,
    pub captures: Captures,
    pub quota: Quota,
    feeds: HashMap<String, Running>,
    tasks: JoinSet<Result<(), IngestError>>,
    /// Which of the tasks are each feed's.
    trackers: HashMap<String, TaskTracker>,
}

impl<'a> Service<'a> {
    pub fn new(ingest: &'a Ingest, stop: &CancellationToken) -> Self {
        let Ingest { kafka, health, .. } = ingest;
        let state = Arc::new(StateTopic::new(kafka, health));
        let mut host = Host::new(kafka.pipeline(), stop.child_token());
        host.positions = state.clone();
        host.share = Some(ingest.share);
        let quota = Quota::new(kafka.pipeline().spool.max_size.0 as u64);
        let (captures, feeds, tasks, trackers) = Default::default();
        Self { ingest, host, state, captures, quota, feeds, tasks, trackers }
    }

    /// Runs a part of a feed. If it fails, the service stops.
    pub fn spawn(
        &mut self,
        feed: &str,
        task: impl Future<Output = Result<(), IngestError>> + Send + 'static,
    ) {
        let stop = self.host.cancel.clone();
        let task = async move { task.await.inspect_err(|_| stop.cancel()) };
        self.tasks.spawn(self.trackers.entry(feed.into()).or_default().track_future(task));
    }

    /// Every feed of the pipeline, until the stop.
    pub async fn serve(mut self) -> Result<(), IngestError> {
        let (Ingest { kafka, health, reloaded, .. }, stop) = (self.ingest, self.host.cancel.clone());
        let (plans, mut reloaded) = (plans(self.ingest, kafka)?, reloaded.subscribe());
        SPOOL_CAPACITY.with_label_values::<&str>(&[]).set(kafka.pipeline().spool.max_size.0 as _);
        let mut tuning = tuning::follow(kafka, Role::Ingest, stop.clone())?;
        let (drained, state, captures) =
            (CancellationToken::new(), self.state.clone(), self.captures.clone());
        let (writing_health, done) = (health.clone(), drained.clone());
        let writer = AbortOnDropHandle::new(tokio::spawn(async move {
            state.writer().await;
            captures.write(&state, &writing_health, &done).await;
        }));
        let loaded = stop.run_until_cancelled(tuning.wait_for(|tuning| tuning.is_loaded));
        drop(timeout(TUNING_WAIT, loaded).await);

        let hopes = Arc::new(AtomicUsize::new(plans.iter().filter(|plan| plan.source.is_some()).count()));
        for plan in plans {
            self.start(plan, &tuning, Some(hopes.clone()))?;
        }
        health.pass(crate::STARTING);
        let follow = async {
            while reloaded.changed().await.is_ok() {
                let Some(kafka) = reloaded.borrow_and_update().clone() else { continue };
                match self.check(&kafka) {
                    Ok(plans) => self.reload(plans, &tuning).await?,
                    Err(problems) => crate::reload::refuse(&problems),
                }
            }
            Ok::<_, IngestError>(())
        };
        let followed = stop.run_until_cancelled(follow).await.unwrap_or(Ok(()));
        stop.cancel();
        let outcome = followed.and(self.drain().await);
        drained.cancel();
        let _ = timeout(LAST_WORDS.min(kafka.pipeline().limits.drain.0 / 8), writer).await;
        outcome
    }

    /// One source into one feed, until Kafka has all of it or the stop.
    pub async fn load(
        mut self,
        feed: &str,
        source: Arc<dyn Source>,
        resume: bool,
    ) -> Result<(), IngestError> {
        self.host.origin = Origin::Load;
        if !resume {
            self.host.positions = Arc::new(MemoryPositions::default());
        }
        let (name, kafka) = (feed.to_owned(), self.ingest.kafka.clone());
        let plan = Plan { name: name.clone(), kafka, source: Some(source.clone()), fillers: Vec::new() };
        let Running { link, abandon, .. } = Running::start(&mut self, &plan)?;
        self.spawn(feed, async move {
            // The appender's end abandons the source, which has still to save its last position.
            let _appender_stays = link.outlet.clone();
            match abandon.run_until_cancelled(link.host.run(&name, source, link.outlet)).await {
                None | Some(Ok(()) | Err(FeedError::Closed(_))) => Ok(()),
                Some(Err(cause)) => Err(IngestError::Feed { feed: name, cause }),
            }
        });
        self.drain().await
    }

    fn start(
        &mut self,
        plan: Plan,
        tuning: &watch::Receiver<Tuning>,
        hopes: Option<Arc<AtomicUsize>>,
    ) -> Result<(), IngestError> {
        let mut running = Running::start(self, &plan)?;
        if let Some(source) = plan.source {
            let feed = &plan.kafka.pipeline().feeds[&plan.name];
            let supervisor = Supervisor::new(running.link.clone(), feed, &self.ingest.health, tuning.clone());
            let keeping = running.abandon.clone().run_until_cancelled_owned(supervisor.keep(source, hopes));
            self.spawn(&plan.name, async { keeping.await.unwrap_or(Ok(())) });
        }
        running.help(self, &plan.kafka, plan.fillers);
        self.feeds.insert(plan.name, running);
        Ok(())
    }

    fn check(&self, kafka: &Kafka) -> Result<Vec<Plan>, Problems> {
        let (old, new) = (self.ingest.kafka.pipeline(), kafka.pipeline());
        match FIXED_KEYS.into_iter().find(|key| !new.agrees_with(old, &[key])) {
            Some(key) => Err(new.problems(vec![Problem::new([key], "a change to this takes a restart")])),
            None => plans(self.ingest, kafka),
        }
    }

    /// Stops the feeds that changed or are gone, and then starts those that changed or are new. So a port
    /// or a spool is free before it is taken again.
    async fn reload(
        &mut self,
        plans: Vec<Plan>,
        tuning: &watch::Receiver<Tuning>,
    ) -> Result<(), IngestError> {
        let is_unchanged = |name: &str, running: &Running| {
            let plan = plans.iter().find(|plan| plan.name == name);
            plan.is_some_and(|plan| {
                plan.kafka.pipeline().agrees_with(running.kafka.pipeline(), &["feeds", name])
            })
        };
        let mut stopped = Vec::new();
        for (name, running) in self.feeds.extract_if(|name, running| !is_unchanged(name, running)) {
            running.link.host.cancel.cancel();
            stopped.push(name);
        }
        for tracker in stopped.iter().filter_map(|name| self.trackers.remove(name)) {
            tracker.close();
            tracker.wait().await;
        }
        stopped.iter().for_each(|name| feedlog_common::metrics::ingest::withdraw(name));
        let mut started = Vec::new();
        for plan in plans {
            if let Some(mut running) = self.feeds.remove(&plan.name) {
                running.help(self, &plan.kafka, plan.fillers);
                self.feeds.insert(plan.name, running);
            } else {
                started.push(plan.name.clone());
                self.start(plan, tuning, None)?;
            }
        }
        tracing::info!("reloaded the pipeline file; stopped {stopped:?} and started {started:?}");
        Ok(())
    }

    /// Waits for every task, and after the stop for no longer than the deadline.
    async fn drain(&mut self) -> Result<(), IngestError> {
        self.feeds.clear();
        let (stop, drain) = (&self.host.cancel, self.ingest.kafka.pipeline().limits.drain.0);
        let all = async {
            let mut outcome = Ok(());
            while let Some(ended) = self.tasks.join_next().await {
                outcome = outcome.and(ended.unwrap_or(Err(IngestError::Panicked)));
            }
            outcome
        };
        tokio::select! {
            outcome = all => outcome,
            () = async { stop.cancelled().await; sleep(drain).await } => Err(IngestError::Late(drain)),
        }
    }
}

impl Drop for Service<'_> {
    fn drop(&mut self) {
        self.host.cancel.cancel();
    }
}
