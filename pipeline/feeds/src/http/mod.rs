//! The `http` feed: `POST /feeds/NAME`, answered with 200 only when the whole body is durable.

mod refusal;
mod route;
mod server;
mod upload;

use std::sync::Arc;

use feedlog_model::Pipeline;
use feedlog_model::config::{Feed, Http};
use futures::future::BoxFuture;
use tokio_rustls::TlsAcceptor;

use crate::body::BodyFormat;
use crate::{Abilities, Event, FeedError, Link, Source};
use route::Route;
pub(crate) use server::Servers;

pub(crate) struct HttpSource {
    settings: Http,
    format: BodyFormat,
    tls: Option<TlsAcceptor>,
}

impl HttpSource {
    pub fn new(pipeline: &Pipeline, feed: &Feed, settings: &Http) -> Result<Self, FeedError> {
        let tls = settings.tls.as_ref().map(|tls| crate::tls::acceptor(pipeline, tls)).transpose()?;
        Ok(Self { settings: settings.clone(), format: BodyFormat::of(feed), tls })
    }
}

impl Source for HttpSource {
    fn abilities(&self) -> Abilities {
        Abilities::PATIENT
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            let route = Route::new(link.clone(), self.settings.clone(), self.format.clone());
            let seat = link.host.servers.join(&link.feed, route, &self.settings, self.tls.clone()).await?;
            link.report(Event::Listening(seat.server.address));
            link.host.cancel.cancelled().await;
            // A request that is never finished must not hold up the end.
            let _ = tokio::time::timeout(self.settings.timeout.0, seat.leave()).await;
            Ok(())
        })
    }
}
