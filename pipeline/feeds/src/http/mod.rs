//! The `http` feed: `POST /feeds/NAME`, answered with 200 only when the whole body is durable.

mod refusal;
mod route;
mod upload;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use feedlog_model::config::{Address, Feed, Http};
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::body::BodyFormat;
use crate::listen::bind;
use crate::{Abilities, Event, FeedError, Link, Source};
use refusal::Refusal;
use route::Route;

/// The servers of one host. Feeds that name the same address share one, which the first of them runs.
#[derive(Default)]
pub(crate) struct Servers(tokio::sync::Mutex<HashMap<Address, Arc<Server>>>);

struct Server {
    address: SocketAddr,
    routes: RwLock<HashMap<String, Arc<Route>>>,
    cancel: CancellationToken,
}

impl Servers {
    /// The server for `address`, with its listener if it is new.
    async fn join(
        &self,
        address: &Address,
        link: &Link,
    ) -> Result<(Arc<Server>, Option<TcpListener>), FeedError> {
        let mut servers = self.0.lock().await;
        if let Some(server) = servers.get(address) {
            return Ok((server.clone(), None));
        }
        let (listener, local) = bind(address).await?;
        let server =
            Arc::new(Server { address: local, routes: RwLock::default(), cancel: link.host.cancel.clone() });
        servers.insert(address.clone(), server.clone());
        Ok((server, Some(listener)))
    }
}

/// Takes a feed's route away when the feed ends, however it ends, and with it the route's outlet.
struct Registration<'a>(&'a Server, &'a str);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.0.routes.write().remove(self.1);
    }
}

pub(crate) struct HttpSource {
    settings: Http,
    format: BodyFormat,
}

impl HttpSource {
    pub fn new(feed: &Feed, settings: &Http) -> Self {
        Self { settings: settings.clone(), format: BodyFormat::of(feed) }
    }
}

impl Source for HttpSource {
    fn abilities(&self) -> Abilities {
        Abilities::PATIENT
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            let (server, listener) = link.host.servers.join(&self.settings.listen, &link).await?;
            let route = Route::new(link.clone(), self.settings.clone(), self.format.clone());
            server.routes.write().insert(link.feed.clone(), Arc::new(route));
            let _registration = Registration(&server, &link.feed);
            link.report(Event::Listening(server.address));
            let cancel = &link.host.cancel;
            let Some(listener) = listener else {
                cancel.cancelled().await;
                return Ok(());
            };
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            let handler = axum::handler::Handler::with_state(answer, server.clone());
            let serving = axum::serve(listener, handler.into_make_service());
            tokio::select! {
                served = serving.with_graceful_shutdown(cancel.clone().cancelled_owned()) => served.map_err(FeedError::other),
                // A request that is never finished must not hold up the end.
                () = async { cancel.cancelled().await; tokio::time::sleep(self.settings.timeout.0).await } => Ok(()),
            }
        })
    }
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let name = request.uri().path().strip_prefix("/feeds/");
    let route = name.and_then(|name| server.routes.read().get(name).cloned());
    match route {
        _ if server.cancel.is_cancelled() => Refusal::Stopping.into_response(),
        Some(route) => route.answer(request).await,
        None => Refusal::NoSuchFeed.into_response(),
    }
}
