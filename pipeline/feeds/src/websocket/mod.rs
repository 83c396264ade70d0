//! The `websocket` feed: a subscription held over one or more connections.

mod connection;
mod flow;
mod frames;
mod numbering;
mod open;
mod progress;
mod relay;
mod request;
mod talk;

use std::path::PathBuf;
use std::sync::Arc;

use feedlog_model::config::{Feed, WebSocket};
use feedlog_model::key::{FieldReader, Pick};
use feedlog_model::{CsvLayout, Pipeline};
use futures::future::{BoxFuture, try_join_all};
use memchr::memmem::Finder;
use tokio_rustls::TlsConnector;

use crate::{Abilities, FeedError, Link, Source};
use request::Subscription;

pub(crate) struct WebSocketSource {
    settings: WebSocket,
    legs: u32,
    /// One for each sub-flow.
    subscriptions: Vec<Subscription>,
    position: Option<FieldReader>,
    refused: Vec<Finder<'static>>,
    csv: Option<CsvLayout>,
    tls: Option<TlsConnector>,
    /// The pipeline file's.
    folder: PathBuf,
}

impl WebSocketSource {
    pub fn new(pipeline: &Pipeline, feed: &Feed, settings: &WebSocket) -> Result<Self, FeedError> {
        let subscriptions =
            (0..settings.connections as usize).map(|subflow| Subscription::new(settings, subflow));
        let subscriptions = subscriptions.collect::<Result<Vec<_>, _>>().map_err(FeedError::other)?;
        let secure = subscriptions.iter().any(|subscription| subscription.url.scheme() == "wss");
        let ca = settings.ca.as_ref().map(|ca| pipeline.resolve(ca));
        let position = settings.position.as_ref().map(|path| FieldReader::new(path, feed.format, Pick::Last));
        Ok(Self {
            settings: settings.clone(),
            legs: feed.legs,
            subscriptions,
            position: position.transpose().map_err(FeedError::other)?,
            refused: settings.refused.iter().map(|text| Finder::new(text).into_owned()).collect(),
            csv: feed.declared_csv(),
            tls: secure.then(|| crate::tls::connector(ca.as_deref(), None)).transpose()?,
            folder: pipeline.resolve("."),
        })
    }
}

impl Source for WebSocketSource {
    fn abilities(&self) -> Abilities {
        // Even a source that resends keeps only so much for a reader that has stopped.
        Abilities { can_pause: false, can_resend: self.settings.resends() }
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            let flows = link.host.flows(self.settings.connections, self.legs).into_iter();
            try_join_all(flows.map(|(subflow, leg)| relay::run(&self, &link, subflow, leg))).await.map(drop)
        })
    }
}
