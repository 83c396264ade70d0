//! One feed at work: its queue, its appender's thread, its source, and the helpers of its tables.

use std::sync::Arc;

use feedlog_common::Kafka;
use feedlog_feeds::{Abilities, Link, queue};
use feedlog_model::Origin;
use feedlog_model::config::Feed;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::append::{Appender, Ending, Meter, Overflow, Uplink};
use crate::backfill::Filler;
use crate::plan::Plan;
use crate::service::Service;
use crate::{IngestError, gaps};

pub struct Running {
    /// Carries the pipeline that it was started from.
    pub kafka: Kafka,
    /// Its `cancel` stops this feed alone. The appender ends only after every outlet, this one too, is gone.
    pub link: Link,
    /// Fires when the appender has ended, and the source must not wait for receipts any longer.
    pub abandon: CancellationToken,
    helpers: JoinSet<()>,
}

impl Running {
    /// Starts the appender, whose outcome becomes one of the service's tasks.
    pub fn start(service: &mut Service<'_>, plan: &Plan) -> Result<Self, IngestError> {
        let (Plan { name, kafka, .. }, ingest) = (plan, service.ingest);
        let (pipeline, health) = (kafka.pipeline(), &ingest.health);
        let abilities = plan.source.as_ref().map_or(Abilities::PATIENT, |source| source.abilities());
        let folder = ingest.spool_dir.join(&pipeline.name).join(ingest.share.instance.to_string()).join(name);
        // A feed that was changed to a kind that needs no spool may have left messages in one.
        let spools = pipeline.spool.enabled
            && service.host.origin == Origin::Live
            && (abilities != Abilities::PATIENT || folder.exists());
        // A source that resends can catch up later, and must not crowd out one that cannot.
        let gives_way = abilities.can_resend
            && !pipeline.feeds[name].can_miss()
            && pipeline.feeds.values().any(Feed::can_miss);
        let quota = if gives_way { service.quota.first_half() } else { service.quota.clone() };
        let overflow = spools.then(|| Overflow::new(name, folder, quota, health));

        let (outlet, inlet) = queue(pipeline.feeds[name].queue.0);
        let mut link = Link { feed: name.clone(), outlet, host: service.host.clone() }.child();
        link.host.renew = Arc::default();
        let (uplink, meter) =
            (Uplink::new(kafka, name, health), Meter::new(name, health, ingest.totals.clone()));
        let recorder = service.captures.recorder(name, pipeline.feeds[name].subflows());
        let appender = Appender::new(name, inlet, uplink, overflow, meter, recorder);
        // The rest of the deadline is for the spool and the capture intervals.
        let (patience, abandon) = (pipeline.limits.drain.0.mul_f64(0.75), CancellationToken::new());
        let ending = Ending { stop: link.host.cancel.clone(), patience, abandon: abandon.clone() };
        let (report, reported) = oneshot::channel();
        let thread = std::thread::Builder::new().name(format!("append-{name}"));
        thread.spawn(move || report.send(appender.run(&ending))).map_err(IngestError::Thread)?;

        let (feed, stop) = (name.clone(), service.host.cancel.clone());
        service.spawn(name, async move {
            match reported.await.map_err(|_| IngestError::Panicked)? {
                0 => {}
                count if abilities.can_resend => {
                    tracing::warn!(%feed, "{count} messages were not confirmed, nor acknowledged to their source");
                }
                count if stop.is_cancelled() => return Err(IngestError::Dropped { feed, count }),
                // Only this feed was stopped, and the others must not be.
                count => tracing::error!("{}", IngestError::Dropped { feed, count }),
            }
            Ok(())
        });
        Ok(Self { kafka: kafka.clone(), link, abandon, helpers: JoinSet::new() })
    }

    /// Replaces the helpers, which follow the tables and not the feed's own settings.
    pub fn help(&mut self, service: &Service<'_>, kafka: &Kafka, fillers: Vec<Filler>) {
        self.helpers = JoinSet::new();
        for filler in fillers {
            let (link, state, health) =
                (self.link.clone(), service.state.clone(), service.ingest.health.clone());
            // It ends only if the appender is gone, which says why.
            self.helpers.spawn(async move { filler.run(&link, &state, &health).await.unwrap_or(()) });
        }
        self.helpers.spawn(gaps::renew_on_gaps(
            kafka.clone(),
            self.link.feed.clone(),
            self.link.host.renew.clone(),
        ));
    }
}
