//! The `tcp` feed: one message a line, from senders that connect to us or a source that we dial.

mod peer;

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::config::{Address, Feed, Tcp};
use feedlog_model::{Context, CsvLayout, Pipeline, now_ns};
use futures::future::{BoxFuture, try_join_all};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::capture::Capturing;
use crate::listen::Listener;
use crate::redial::{Lost, Redial, dial};
use crate::{Abilities, Event, FeedError, Link, Source};
use peer::Peer;

/// Further senders wait in the listen backlog.
const MAX_SENDERS: usize = 1024;
const DIALED_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct TcpSource {
    settings: Tcp,
    legs: u32,
    csv: Option<CsvLayout>,
    tls: Option<TlsAcceptor>,
}

impl TcpSource {
    pub fn new(pipeline: &Pipeline, feed: &Feed, settings: &Tcp) -> Result<Self, FeedError> {
        let tls = settings.tls.as_ref().map(|tls| crate::tls::acceptor(pipeline, tls)).transpose()?;
        Ok(Self { settings: settings.clone(), legs: feed.legs, csv: feed.declared_csv(), tls })
    }

    fn context(&self, link: &Link, address: impl std::fmt::Display, leg: u32) -> Arc<Context> {
        Arc::new(Context { leg, csv: self.csv.clone(), ..link.context(format!("tcp://{address}")) })
    }

    async fn listen(&self, link: &Link, address: &Address) -> Result<(), FeedError> {
        let mut listener = Listener::bind(address, self.tls.clone()).await?;
        link.report(Event::Listening(listener.address));
        let context = self.context(link, address, 0);
        // A sender can reach us whenever we listen, so that is what is vouched for.
        let mut capturing = Capturing::new(&context, !self.settings.ack, now_ns());
        let mut ticks = tokio::time::interval(Capturing::TICK);
        let mut senders = JoinSet::new();
        loop {
            tokio::select! {
                stream = listener.next(), if senders.len() < MAX_SENDERS => {
                    let idle_timeout = self.settings.idle_timeout.map(|period| period.0);
                    let mut peer = Peer::new(link, &context, &self.settings, idle_timeout, false);
                    senders.spawn(async move { peer.serve(stream, || ()).await });
                }
                Some(ended) = senders.join_next() => sender_ended(link, ended)?,
                _ = ticks.tick() => link.record(capturing.advance(now_ns(), true)).await?,
                () = link.host.cancel.cancelled() => break,
            }
        }
        drop(listener);
        while let Some(ended) = senders.join_next().await {
            sender_ended(link, ended)?;
        }
        Ok(link.record(capturing.end()).await?)
    }

    async fn dial(&self, link: &Link, address: &Address, leg: u32) -> Result<(), FeedError> {
        let context = self.context(link, address, leg);
        let idle_timeout = Some(self.settings.idle_timeout.map_or(DIALED_IDLE_TIMEOUT, |period| period.0));
        let mut redial = Redial::new(link, 0, leg).within(self.settings.reconnect);
        while let Some(dialed) = link.host.cancel.run_until_cancelled(dial(address)).await {
            let ended = async {
                let mut peer = Peer::new(link, &context, &self.settings, idle_timeout, true);
                peer.serve(Box::new(dialed?), || redial.note_working()).await?;
                Err(Lost::Retry("the source closed the connection".into()))
            }
            .await;
            if !redial.again(ended).await? {
                break;
            }
        }
        Ok(())
    }
}

fn sender_ended(
    link: &Link,
    ended: Result<Result<(), Lost>, tokio::task::JoinError>,
) -> Result<(), FeedError> {
    match ended.map_err(|_| FeedError::Panicked)? {
        Ok(()) => {}
        Err(Lost::Retry(cause)) => tracing::info!(feed = %link.feed, "a sender left: {cause}"),
        Err(Lost::Stop(error)) => return Err(error),
    }
    Ok(())
}

impl Source for TcpSource {
    fn abilities(&self) -> Abilities {
        Abilities { can_pause: self.settings.listen.is_some(), can_resend: self.settings.ack }
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            match (&self.settings.listen, &self.settings.connect) {
                (Some(address), _) => self.listen(&link, address).await,
                (None, Some(address)) => {
                    let legs = link.host.flows(1, self.legs).into_iter();
                    try_join_all(legs.map(|(_, leg)| self.dial(&link, address, leg))).await.map(drop)
                }
                (None, None) => Ok(()),
            }
        })
    }
}
