//! The `websocket` feed: a subscription held over one or more connections.

mod flow;
mod frames;
mod numbering;
mod open;
mod progress;
mod talk;

use std::collections::VecDeque;
use std::sync::Arc;

use feedlog_model::config::{Feed, WebSocket};
use feedlog_model::id::hash_parts;
use feedlog_model::key::{FieldReader, Pick};
use feedlog_model::{CsvLayout, Pipeline};
use futures::future::{BoxFuture, try_join_all};
use tokio_rustls::TlsConnector;
use url::Url;

use crate::template::{url_part, with_position, with_symbols};
use crate::{Abilities, FeedError, Link, Source};

pub(crate) struct WebSocketSource {
    settings: WebSocket,
    legs: u32,
    /// One for each sub-flow.
    subscriptions: Vec<Subscription>,
    position: Option<FieldReader>,
    csv: Option<CsvLayout>,
    tls: Option<TlsConnector>,
}

impl WebSocketSource {
    pub fn new(pipeline: &Pipeline, feed: &Feed, settings: &WebSocket) -> Result<Self, FeedError> {
        let subscriptions =
            (0..settings.connections as usize).map(|subflow| Subscription::new(settings, subflow));
        let subscriptions = subscriptions.collect::<Result<Vec<_>, _>>()?;
        let secure = subscriptions.iter().any(|subscription| subscription.url.scheme() == "wss");
        let ca = settings.ca.as_ref().map(|ca| pipeline.resolve(ca));
        let position = settings.position.as_ref().map(|path| FieldReader::new(path, feed.format, Pick::Last));
        Ok(Self {
            settings: settings.clone(),
            legs: feed.legs,
            subscriptions,
            position: position.transpose().map_err(FeedError::other)?,
            csv: feed.declared_csv(),
            tls: secure.then(|| crate::tls::connector(ca.as_deref())).transpose()?,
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
            try_join_all(flows.map(|(subflow, leg)| flow::Flow::run(&self, &link, subflow, leg)))
                .await
                .map(drop)
        })
    }
}

/// One sub-flow's share of the symbols, and its URL.
struct Subscription {
    url: Url,
    symbols: Vec<String>,
}

impl Subscription {
    fn new(settings: &WebSocket, subflow: usize) -> Result<Self, FeedError> {
        let symbols: Vec<_> =
            settings.symbols.iter().skip(subflow).step_by(settings.connections as usize).cloned().collect();
        let listed =
            symbols.iter().map(|symbol| url_part(symbol)).collect::<Vec<_>>().join(&settings.separator);
        let url = settings.url.expose().replace("{symbols}", &listed).replace("{symbol}", &listed);
        Ok(Self { url: url.parse().map_err(FeedError::other)?, symbols })
    }

    /// Names the stream that a position belongs to. The host is left out, as a source may move.
    fn fingerprint(&self) -> u64 {
        hash_parts(&[self.url.path().as_bytes(), self.symbols.join("\n").as_bytes()]) as u64
    }

    /// The opening of a connection that resumes after a position, or subscribes afresh.
    fn steps(&self, settings: &WebSocket, resumed: Option<&str>) -> VecDeque<talk::Step> {
        let steps = if resumed.is_some() { &settings.resume } else { &settings.subscribe };
        let fill = |template: &str| {
            let texts = with_symbols(template, &self.symbols, &settings.separator).into_iter();
            texts.map(|text| resumed.map(|position| with_position(&text, position)).unwrap_or(text)).collect()
        };
        steps
            .iter()
            .map(|step| talk::Step {
                texts: step.send.as_ref().map_or_else(Vec::new, |text| fill(text.expose())),
                expect: step.expect.clone(),
            })
            .collect()
    }
}
