//! What the listening feeds share: accepting connections, with TLS or without.

use std::net::SocketAddr;
use std::time::Duration;

use feedlog_model::Pipeline;
use feedlog_model::config::{Address, ListenerTls};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::FeedError;
use crate::redial::OPENING_TIMEOUT;
use crate::tls::Socket;

const MAX_HANDSHAKES: usize = 256;

pub(crate) struct Listener {
    pub address: SocketAddr,
    tcp: TcpListener,
    tls: Option<TlsAcceptor>,
    /// They run side by side, so that a slow one holds up nobody.
    handshakes: JoinSet<std::io::Result<Box<dyn Socket>>>,
}

impl Listener {
    pub async fn bind(address: &Address, tls: Option<TlsAcceptor>) -> Result<Self, FeedError> {
        let bound = TcpListener::bind((address.host.as_str(), address.port)).await;
        bound
            .and_then(|tcp| Ok(Self { address: tcp.local_addr()?, tcp, tls, handshakes: JoinSet::new() }))
            .map_err(|cause| FeedError::Listen { address: address.to_string(), cause })
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Box<dyn Socket> {
        loop {
            tokio::select! {
                accepted = self.tcp.accept(), if self.handshakes.len() < MAX_HANDSHAKES => {
                    match (accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)), &self.tls) {
                        (Ok(stream), None) => return Box::new(stream),
                        (Ok(stream), Some(tls)) => {
                            let handshake = tokio::time::timeout(OPENING_TIMEOUT, tls.accept(stream));
                            self.handshakes.spawn(async { Ok(Box::new(handshake.await??) as _) });
                        }
                        (Err(error), _) => {
                            tracing::warn!("cannot accept a connection on {}: {error}", self.address);
                            tokio::time::sleep(Duration::from_millis(100)).await;
                        }
                    }
                }
                Some(Ok(secured)) = self.handshakes.join_next() => match secured {
                    Ok(socket) => return socket,
                    Err(error) => tracing::info!("a TLS handshake on {} failed: {error}", self.address),
                },
            }
        }
    }
}

impl axum::serve::Listener for Listener {
    type Io = Box<dyn Socket>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        (self.next().await, ())
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Binds `address` for an HTTP server that is no feed, and returns the address that it got.
pub async fn http_listener(
    pipeline: &Pipeline,
    address: &Address,
    tls: Option<&ListenerTls>,
) -> Result<(SocketAddr, impl axum::serve::Listener<Addr = ()> + use<>), FeedError> {
    let tls = tls.map(|settings| crate::tls::acceptor(pipeline, settings)).transpose()?;
    Listener::bind(address, tls).await.map(|listener| (listener.address, listener))
}
