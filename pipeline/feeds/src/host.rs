//! What a source is, and what the program that runs it provides.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use feedlog_model::{Chunk, Context, MessageId, Origin, Pipeline};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{Capture, Closed, FeedError, Item, MemoryPositions, Outlet, Positions};

/// How much of a refused message is kept, to recognise it by.
pub const REFUSED_HEAD_BYTES: usize = 1024;

/// Anything that produces a feed's messages.
pub trait Source: Send + Sync + 'static {
    fn abilities(&self) -> Abilities;

    /// Sends messages to `link.outlet` until the source ends or `link.host.cancel` fires. It may then
    /// wait for its last receipts, to acknowledge them; a host that cannot wait drops the future.
    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>>;
}

/// What a source tolerates. Ingest spools a source that lacks either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Abilities {
    /// Not being read for a while loses nothing.
    pub can_pause: bool,
    /// What was received and never acknowledged comes again.
    pub can_resend: bool,
}

impl Abilities {
    /// A source that keeps its messages until they are durable, such as a file.
    pub const PATIENT: Self = Self { can_pause: true, can_resend: true };
    pub const FLEETING: Self = Self { can_pause: false, can_resend: false };
}

/// What happens to a feed, apart from its messages. No text holds a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Listening(std::net::SocketAddr),
    /// A connection is open. One `Disconnected` follows.
    Connected,
    Disconnected,
    /// A sub-flow has trouble, and goes on trying. It is unhealthy until it has `Recovered`.
    Failing {
        subflow: u32,
        leg: u32,
        cause: String,
    },
    Recovered {
        subflow: u32,
        leg: u32,
    },
    /// A sender was turned away, and told why.
    Rejected {
        cause: String,
    },
}

/// Hears the events of every feed. It must not block.
pub trait Observer: Send + Sync {
    fn observe(&self, feed: &str, event: &Event);
}

/// An observer for a host that is content with the log.
impl Observer for () {
    fn observe(&self, _: &str, _: &Event) {}
}

/// This process's place among the instances that share a pipeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// From 0.
    pub instance: u32,
    pub instances: u32,
}

/// What all feeds of one process share.
#[derive(Clone)]
pub struct Host {
    pub cancel: CancellationToken,
    pub positions: Arc<dyn Positions>,
    pub observer: Arc<dyn Observer>,
    /// `None` runs one leg of every sub-flow.
    pub share: Option<Share>,
    pub max_message_bytes: usize,
    /// This machine's name.
    pub name: String,
    pub origin: Origin,
    /// Waking its waiters makes WebSocket feeds replace their connections.
    pub renew: Arc<Notify>,
    pub(crate) servers: Arc<crate::http::Servers>,
}

impl Host {
    /// A host that runs alone, keeps positions in memory and only logs events.
    pub fn new(pipeline: &Pipeline, cancel: CancellationToken) -> Self {
        Self {
            cancel,
            positions: Arc::new(MemoryPositions::default()),
            observer: Arc::new(()),
            share: None,
            max_message_bytes: pipeline.limits.message.0,
            name: host_name(),
            origin: Origin::Live,
            renew: Arc::default(),
            servers: Arc::default(),
        }
    }

    /// Runs `source` as the feed called `feed`, until it ends or the host is cancelled.
    pub async fn run(&self, feed: &str, source: Arc<dyn Source>, outlet: Outlet) -> Result<(), FeedError> {
        let link = Link { feed: feed.to_owned(), outlet, host: self.clone() };
        let running = AssertUnwindSafe(async { source.run(link).await });
        running.catch_unwind().await.unwrap_or(Err(FeedError::Panicked))
    }

    /// The sub-flows and legs that this process holds. The legs of one sub-flow fall to different
    /// instances wherever there are enough.
    pub fn flows(&self, subflows: u32, legs: u32) -> Vec<(u32, u32)> {
        let all = (0..subflows).flat_map(|subflow| (0..legs).map(move |leg| (subflow, leg)));
        all.filter(|&(subflow, leg)| match self.share {
            Some(share) => (subflow * legs + leg) % share.instances == share.instance,
            None => leg == 0,
        })
        .collect()
    }

    /// Whether this process runs the feeds of which there must be only one.
    pub fn is_first(&self) -> bool {
        self.share.is_none_or(|share| share.instance == 0)
    }
}

pub(crate) fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// One running feed's way to its host.
#[derive(Clone)]
pub struct Link {
    pub feed: String,
    pub outlet: Outlet,
    pub host: Host,
}

impl Link {
    /// The context of messages from `source`, which must hold no secret.
    pub fn context(&self, source: impl Into<String>) -> Context {
        Context {
            feed: self.feed.clone(),
            host: self.host.name.clone(),
            source: source.into(),
            origin: self.host.origin.clone(),
            ..Context::default()
        }
    }

    /// A link whose cancellation follows this one's, and can also come alone.
    pub fn child(&self) -> Self {
        let mut child = self.clone();
        child.host.cancel = self.host.cancel.child_token();
        child
    }

    /// Logs the event and tells the observer.
    pub fn report(&self, event: Event) {
        let feed = &self.feed;
        match &event {
            Event::Listening(address) => tracing::info!(%feed, %address, "listening"),
            Event::Failing { subflow, leg, cause } => {
                tracing::warn!(%feed, subflow, leg, "{cause}")
            }
            Event::Rejected { cause } => tracing::debug!(%feed, "rejected a sender: {cause}"),
            Event::Connected | Event::Disconnected | Event::Recovered { .. } => {}
        }
        self.host.observer.observe(feed, &event);
    }

    /// Reports `Connected` now, and `Disconnected` when the guard is dropped.
    pub(crate) fn connected(&self) -> impl Drop + use<> {
        struct Connection(Link);
        impl Drop for Connection {
            fn drop(&mut self) {
                self.0.report(Event::Disconnected);
            }
        }
        self.report(Event::Connected);
        Connection(self.clone())
    }

    /// Queues a capture interval, if there is one, behind its messages.
    pub(crate) async fn record(&self, capture: Option<Capture>) -> Result<(), Closed> {
        match capture {
            Some(capture) => self.outlet.send_item(Item::Captured(capture)).await.map(drop),
            None => Ok(()),
        }
    }

    /// Why a message over the size limit is refused.
    pub fn too_large(&self) -> String {
        format!(
            "the message is larger than the limit of {} bytes (limits.message)",
            self.host.max_message_bytes
        )
    }
}

/// The record of a message that was refused for `reason`, with its beginning.
pub fn refusal(context: &Context, id: MessageId, received_ns: i64, head: &[u8], reason: String) -> Chunk {
    let mut chunk = Chunk::new(Arc::new(Context { refused: Some(reason), ..context.clone() }), received_ns);
    chunk.push(id, &head[..head.len().min(REFUSED_HEAD_BYTES)]);
    chunk
}
