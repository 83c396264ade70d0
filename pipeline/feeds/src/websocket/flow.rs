//! One sub-flow and leg: connection after connection, never two at once, and what outlives them.

use std::sync::Arc;

use feedlog_model::{Context, Minter};
use tokio_util::sync::CancellationToken;

use super::WebSocketSource;
use super::connection::Connection;
use super::numbering::Verdict;
use super::open::open;
use super::progress::Progress;
use super::talk::Voice;
use crate::batch::Batch;
use crate::redial::{Lost, Redial};
use crate::template::public_url;
use crate::{Closed, FeedError, Link};

pub(super) struct Flow<'a> {
    pub source: &'a WebSocketSource,
    pub link: Link,
    pub context: Arc<Context>,
    pub minter: Minter,
    pub progress: Option<Progress>,
    redial: Redial,
    baton: Baton,
}

/// Passes a leg from one flow to the next.
pub(super) struct Baton {
    /// Fired at the first message of a finished subscription.
    pub working: CancellationToken,
    /// The next flow's `working`. From then on, losing this flow's connection is no failure.
    pub relieved: CancellationToken,
}

impl<'a> Flow<'a> {
    pub async fn run(
        source: &'a WebSocketSource,
        link: Link,
        subflow: u32,
        leg: u32,
        baton: Baton,
    ) -> Result<(), FeedError> {
        let subscription = &source.subscriptions[subflow as usize];
        let mut progress = None;
        if let Some(reader) = source.position.clone() {
            let name = format!("websocket/{}/{:016x}/{leg}", link.feed, subscription.fingerprint());
            let resumes = !source.settings.resume.is_empty();
            let loading = Progress::load(name, reader, resumes, link.host.positions.clone());
            let Some(loaded) = link.host.cancel.run_until_cancelled(loading).await else { return Ok(()) };
            progress = Some(loaded?);
        }
        let saver = futures::future::OptionFuture::from(progress.as_ref().map(Progress::saver));
        let csv = source.csv.clone();
        let context = Arc::new(Context { subflow, leg, csv, ..link.context(public_url(&subscription.url)) });
        let redial = Redial::new(&link, subflow, leg).within(source.settings.reconnect);
        let flow =
            Flow { source, link, context, minter: Minter::new(rand::random()), progress, redial, baton };
        tokio::try_join!(flow.keep_connected(), async { saver.await.transpose() }).map(drop)
    }

    async fn keep_connected(mut self) -> Result<(), FeedError> {
        loop {
            let ended = match self.connect().await {
                Err(Lost::Retry(_)) if self.baton.relieved.is_cancelled() => Ok(()),
                ended => ended,
            };
            if !self.redial.again(ended).await? {
                while self.owes() {
                    self.next_durable().await?;
                }
                return Ok(());
            }
        }
    }

    async fn connect(&mut self) -> Result<(), Lost> {
        let WebSocketSource { settings, subscriptions, tls, folder, .. } = self.source;
        let resumed = self.progress.as_mut().and_then(Progress::connect);
        let opening = async {
            let subscription = &subscriptions[self.context.subflow as usize];
            let request = subscription.request(settings, folder, resumed.as_deref()).await?;
            open(&request.url, &request.headers, tls.as_ref()).await.map(|opened| (request, opened))
        };
        let Some(opened) = self.link.host.cancel.run_until_cancelled(opening).await else { return Ok(()) };
        let (request, (socket, early)) = opened?;
        let _connected = self.link.connected();
        let (reader, writer) = tokio::io::split(socket);
        let (voice, writing) = Voice::new(writer, settings);
        // After a failed write the reader still takes what had arrived, and then meets the cause.
        let writing = async {
            let _ = writing.await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = writing => never,
            ended = Connection::new(self, voice, request, early).run(reader) => ended,
        }
    }

    pub fn note_working(&mut self, healthy: bool) {
        if !self.baton.working.is_cancelled() {
            self.baton.working.cancel();
        }
        if healthy {
            self.redial.note_working();
        }
    }

    /// Adds the message to the batch under its id, unless it needs a new epoch first.
    #[inline]
    pub fn admit(&mut self, message: &[u8], batch: &mut Batch) -> bool {
        let csv = self.context.csv.as_ref();
        match self.progress.as_mut().map_or(Verdict::Unknown, |progress| progress.judge(message, csv)) {
            Verdict::Known(id) => batch.push(id, message),
            Verdict::Unknown => batch.push(self.minter.mint(), message),
            Verdict::Seen => {}
            Verdict::Reset => return false,
        }
        true
    }

    /// Whether the source, or the next run, is still to learn that something became durable.
    pub fn owes(&self) -> bool {
        self.source.settings.resends()
            && self.progress.as_ref().is_some_and(|progress| !progress.is_settled())
    }

    /// The next position that may be acknowledged. Cancel-safe.
    pub async fn next_durable(&mut self) -> Result<String, Closed> {
        match &mut self.progress {
            Some(progress) => progress.next_durable().await,
            None => std::future::pending().await,
        }
    }
}
