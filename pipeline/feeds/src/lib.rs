//! Sources, as chunks of messages, told what is durable.
//!
//! A [`Host`] runs a [`Source`] into the [`Outlet`] of a [`queue`]. Whoever holds the [`Inlet`] makes the
//! messages durable and confirms them, and only then does the source acknowledge them or move its position.

mod batch;
mod body;
mod bounded;
mod capture;
mod error;
mod fetch;
pub mod file;
mod fix;
mod host;
mod http;
mod listen;
mod pending;
mod positions;
mod queue;
mod redial;
mod schedule;
mod tcp;
pub mod template;
mod tls;
mod websocket;

use std::sync::Arc;

use feedlog_model::Pipeline;
use feedlog_model::config::Feed;

pub use capture::Capture;
pub use error::{BoxError, FeedError};
pub use fetch::{FetchError, Fetcher, Reply};
pub use host::{Abilities, Event, Host, Link, Observer, REFUSED_HEAD_BYTES, Share, Source, refusal};
pub use listen::http_listener;
pub use pending::Pending;
pub use positions::{MemoryPositions, Positions, Skipped};
pub use queue::{Closed, Confirmer, Empty, Inlet, Item, Outlet, Parcel, Receipt, Ticket, queue};
pub use schedule::{Beacon, Polled, Reading, Round, Scheduled};

const USER_AGENT: &str = concat!("feedlog/", env!("CARGO_PKG_VERSION"));
/// The most that one read from a socket takes, and so about the size of a busy feed's chunks.
const READ_BYTES: usize = 64 << 10;

/// The source that a feed's settings describe. A `kafka` feed and a feed of no kind have none.
pub fn configured(pipeline: &Pipeline, feed: &Feed) -> Result<Option<Arc<dyn Source>>, FeedError> {
    Ok(Some(if let Some(settings) = &feed.websocket {
        Arc::new(websocket::WebSocketSource::new(pipeline, feed, settings)?)
    } else if let Some(settings) = &feed.http {
        Arc::new(http::HttpSource::new(pipeline, feed, settings)?)
    } else if let Some(settings) = &feed.tcp {
        Arc::new(tcp::TcpSource::new(pipeline, feed, settings)?)
    } else if let Some(settings) = &feed.fix {
        Arc::new(fix::FixSource::new(pipeline, settings)?)
    } else if let Some(settings) = &feed.file {
        Arc::new(file::FileSource::new(pipeline, feed, settings.clone()))
    } else if let Some(settings) = &feed.poll {
        Arc::new(schedule::PollSource::new(feed, settings, pipeline.limits.message.0)?)
    } else if let Some(settings) = &feed.beacon {
        Arc::new(Scheduled::new(settings.every.0, Beacon::new(settings)))
    } else {
        return Ok(None);
    }))
}
