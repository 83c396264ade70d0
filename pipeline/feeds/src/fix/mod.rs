//! The `fix` feed: an initiator that records the application messages of one session, byte for byte.

mod flow;
mod inbound;
mod ledger;
mod message;
mod outbound;
mod place;
mod session;

use std::sync::Arc;

use feedlog_model::config::Fix;
use feedlog_model::id::hash_parts;
use feedlog_model::{Pipeline, now_ns};
use futures::future::BoxFuture;
use tokio_rustls::TlsConnector;

use self::flow::Flow;
use self::ledger::Ledger;
use self::place::Place;
use crate::{Abilities, FeedError, Link, Source};

pub(crate) struct FixSource {
    settings: Fix,
    /// A hash of what names the session. The address is left out, as a counterparty may move.
    session: u64,
    tls: Option<TlsConnector>,
}

impl FixSource {
    pub fn new(pipeline: &Pipeline, settings: &Fix) -> Result<Self, FeedError> {
        let Fix { version, sender, target, tls, .. } = settings;
        let [ca, cert, key] =
            [&tls.ca, &tls.cert, &tls.key].map(|path| Some(pipeline.resolve(path.as_ref()?)));
        let identity = cert.as_deref().zip(key.as_deref());
        Ok(Self {
            settings: settings.clone(),
            session: hash_parts(&[version.begin_string(), sender, target].map(str::as_bytes)) as u64,
            tls: tls.enabled.then(|| crate::tls::connector(ca.as_deref(), identity)).transpose()?,
        })
    }

    async fn record(&self, link: &Link) -> Result<(), FeedError> {
        let name = format!("fix/{}/{:016x}", link.feed, self.session);
        let loading = link.host.positions.load_json::<Place>(&name);
        let Some(stored) = link.host.cancel.run_until_cancelled(loading).await else { return Ok(()) };
        let place = Place::resume(stored?, &self.settings, now_ns());
        let ledger = Ledger::new(link, name, place.clone());
        tokio::select! {
            ended = Flow::new(self, link, &ledger, place).run() => ended,
            error = ledger.keep() => Err(error),
        }
    }
}

impl Source for FixSource {
    fn abilities(&self) -> Abilities {
        // A counterparty drops a slow reader, and seldom resends market data.
        Abilities { can_pause: false, can_resend: self.settings.symbols.is_empty() }
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move { if link.host.is_first() { self.record(&link).await } else { Ok(()) } })
    }
}
