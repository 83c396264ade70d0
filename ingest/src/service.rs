//! Starts a queue, a source and an appender for each feed, and ends them within the drain deadline.

use std::sync::Arc;
use std::time::Duration;

use feedlog_feeds::{Abilities, Host, MemoryPositions, Outlet, Source, queue};
use feedlog_model::Origin;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::append::{Appender, Ending, Meter, Overflow, Uplink};
use crate::captures::Captures;
use crate::observer::Watch;
use crate::spool::Quota;
use crate::state::StateTopic;
use crate::supervise::Supervisor;
use crate::{Ingest, IngestError, backfill};

/// How long the last capture intervals may take, after Kafka has just confirmed their messages.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// One run of an [`Ingest`]. Dropping it stops everything that it started.
pub struct Service<'a> {
    ingest: &'a Ingest,
    host: Host,
    state: Arc<StateTopic>,
    captures: Captures,
    quota: Arc<Quota>,
    tasks: JoinSet<Result<(), IngestError>>,
}

impl<'a> Service<'a> {
    pub fn new(ingest: &'a Ingest, stop: &CancellationToken) -> Self {
        let Ingest { kafka, health, .. } = ingest;
        let state = Arc::new(StateTopic::new(kafka, health));
        let mut host = Host::new(kafka.pipeline(), stop.child_token());
        host.positions = state.clone();
        host.observer = Arc::new(Watch(health.clone()));
        host.share = Some(ingest.share);
        let quota = Quota::new(kafka.pipeline().spool.max_size.0 as u64);
        Self { ingest, host, state, captures: Captures::new(kafka), quota, tasks: JoinSet::new() }
    }

    /// Every feed of the pipeline, until the stop.
    pub async fn serve(mut self) -> Result<(), IngestError> {
        let Ingest { kafka, health, .. } = self.ingest;
        let sources = self.ingest.sources()?;
        let supervisor = Supervisor::new(
            &self.host,
            health,
            sources.iter().filter(|(_, source)| source.is_some()).count(),
        );
        for (feed, source) in sources {
            let outlet = self.start(feed, source, &supervisor)?;
            if self.host.is_first() {
                for filler in backfill::fillers(kafka, feed, &self.host, &outlet)? {
                    let (state, health, stop) =
                        (self.state.clone(), health.clone(), self.host.cancel.clone());
                    self.tasks.spawn(async move {
                        // It ends early only if the appender is gone, which says why.
                        stop.run_until_cancelled(filler.run(&state, &health)).await;
                        Ok(())
                    });
                }
            }
        }
        let (state, health, stop) = (self.state.clone(), health.clone(), self.host.cancel.clone());
        self.tasks.spawn(async move {
            stop.run_until_cancelled(state.writer()).await;
            health.pass(crate::STARTING);
            stop.cancelled().await;
            Ok(())
        });
        self.finish().await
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
        self.start(feed, Some(source), &Supervisor::new(&self.host, &self.ingest.health, 1))?;
        self.finish().await
    }

    /// Starts a feed's appender, which runs until the source has ended and the returned outlet is dropped.
    fn start(
        &mut self,
        feed: &str,
        source: Option<Arc<dyn Source>>,
        supervisor: &Supervisor,
    ) -> Result<Outlet, IngestError> {
        let Ingest { kafka, health, totals, .. } = self.ingest;
        let pipeline = kafka.pipeline();
        let abilities = source.as_ref().map_or(Abilities::PATIENT, |source| source.abilities());
        let folder = self.ingest.spool_folder(feed);
        // A feed that was changed to a kind that needs no spool may have left messages in one.
        let spools = pipeline.spool.enabled
            && self.host.origin == Origin::Live
            && (abilities != Abilities::PATIENT || folder.exists());
        let overflow = spools.then(|| Overflow::new(feed, folder, self.quota.clone(), health));

        let (outlet, inlet) = queue(pipeline.feeds[feed].queue.0);
        let (uplink, meter) = (Uplink::new(kafka, feed, health), Meter::new(feed, health, totals.clone()));
        let appender = Appender::new(feed, inlet, uplink, overflow, meter, self.captures.clone());
        let abandon = CancellationToken::new();
        // The rest of the deadline is for the spool and the capture intervals.
        let patience = pipeline.limits.drain.0.mul_f64(0.75);
        let ending = Ending { stop: self.host.cancel.clone(), patience, abandon: abandon.clone() };
        let (report, reported) = oneshot::channel();
        let thread = std::thread::Builder::new().name(format!("append-{feed}"));
        thread.spawn(move || report.send(appender.run(&ending))).map_err(IngestError::Thread)?;

        let name = feed.to_owned();
        self.tasks.spawn(async move {
            match reported.await.map_err(|_| IngestError::Panicked)? {
                0 => {}
                count if abilities.can_resend => {
                    tracing::warn!(feed = %name, "{count} messages were not confirmed, nor acknowledged to their source");
                }
                count => return Err(IngestError::Dropped { feed: name, count }),
            }
            Ok(())
        });
        if let Some(source) = source {
            let (name, outlet, supervisor) = (feed.to_owned(), outlet.clone(), supervisor.clone());
            self.tasks.spawn(async move {
                abandon.run_until_cancelled(supervisor.keep(&name, source, outlet)).await.unwrap_or(Ok(()))
            });
        }
        Ok(outlet)
    }

    /// Waits for every task. The first error stops the others, which still drain.
    async fn finish(mut self) -> Result<(), IngestError> {
        let (stop, drain) = (self.host.cancel.clone(), self.ingest.kafka.pipeline().limits.drain.0);
        let drained = CancellationToken::new();
        let (captures, state, health, done) =
            (self.captures.clone(), self.state.clone(), self.ingest.health.clone(), drained.clone());
        let writer =
            AbortOnDropHandle::new(tokio::spawn(async move { captures.write(&state, &health, &done).await }));
        let all = async {
            let mut outcome = Ok(());
            while let Some(ended) = self.tasks.join_next().await {
                outcome =
                    outcome.and(ended.unwrap_or(Err(IngestError::Panicked)).inspect_err(|_| stop.cancel()));
            }
            drained.cancel();
            let _ = tokio::time::timeout(LAST_WORDS.min(drain / 8), writer).await;
            outcome
        };
        tokio::select! {
            outcome = all => outcome,
            () = async { stop.cancelled().await; tokio::time::sleep(drain).await } => Err(IngestError::Late(drain)),
        }
    }
}

impl Drop for Service<'_> {
    fn drop(&mut self) {
        self.host.cancel.cancel();
    }
}
