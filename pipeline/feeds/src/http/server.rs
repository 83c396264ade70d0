//! An HTTP server, shared by the feeds that name its address. It runs until the last of them has left.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use feedlog_model::config::{Address, Http, ListenerTls};
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::refusal::Refusal;
use super::route::Route;
use crate::FeedError;
use crate::listen::Listener;

/// The servers of one host.
#[derive(Default)]
pub(crate) struct Servers(tokio::sync::Mutex<HashMap<Address, Arc<Server>>>);

pub(super) struct Server {
    pub address: SocketAddr,
    tls: Option<ListenerTls>,
    /// A feed that has left stays as `None`, so that its senders are told to try again.
    routes: RwLock<HashMap<String, Option<Arc<Route>>>>,
    closing: CancellationToken,
    closed: CancellationToken,
}

/// A feed's place on a server. Dropping it takes the route away, and with it the route's outlet.
pub(super) struct Seat {
    pub server: Arc<Server>,
    feed: String,
}

impl Servers {
    pub(super) async fn join(
        &self,
        feed: &str,
        route: Route,
        settings: &Http,
        tls: Option<TlsAcceptor>,
    ) -> Result<Seat, FeedError> {
        let (mut servers, route) = (self.0.lock().await, Some(Arc::new(route)));
        if let Some(server) = servers.get(&settings.listen) {
            let mut routes = server.routes.write();
            if !server.closing.is_cancelled() {
                if server.tls != settings.tls {
                    return Err(FeedError::other(format!(
                        "feeds that share {} must have the same `tls`",
                        settings.listen
                    )));
                }
                routes.insert(feed.into(), route);
                return Ok(Seat { server: server.clone(), feed: feed.into() });
            }
        }
        let listener = Listener::bind(&settings.listen, tls).await?;
        let server = Arc::new(Server {
            address: listener.address,
            tls: settings.tls.clone(),
            routes: RwLock::new([(feed.into(), route)].into()),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let serving = axum::serve(listener, answer.with_state(server.clone()).into_make_service());
        let serving = serving.with_graceful_shutdown(server.closing.clone().cancelled_owned());
        let closed = server.closed.clone().drop_guard();
        tokio::spawn(async move {
            let _closed = closed;
            serving.await
        });
        servers.insert(settings.listen.clone(), server.clone());
        Ok(Seat { server, feed: feed.into() })
    }
}

impl Seat {
    /// The last to leave waits until every open request is answered.
    pub async fn leave(self) {
        let server = self.server.clone();
        drop(self);
        if server.closing.is_cancelled() {
            server.closed.cancelled().await;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut routes = self.server.routes.write();
        routes.insert(self.feed.clone(), None);
        if routes.values().all(Option::is_none) {
            self.server.closing.cancel();
        }
    }
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let name = request.uri().path().strip_prefix("/feeds/");
    let route = name.and_then(|name| server.routes.read().get(name).cloned());
    match route {
        Some(Some(route)) => route.answer(request).await,
        Some(None) => Refusal::Stopping.into_response(),
        None => Refusal::NoSuchFeed.into_response(),
    }
}
