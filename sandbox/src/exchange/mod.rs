//! A simulated exchange that treats its subscribers as a real one does: the market does not wait for them,
//! and one that reads too slowly is cancelled. docs/testing.md describes the protocol.

mod history;
mod market;
mod subscriber;
mod ticks;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub use self::market::Counts;
use self::market::Market;
pub use self::ticks::{Symbol, Tick, Ticks};
use crate::Error;

#[derive(Clone, Debug)]
pub enum Content {
    Ticks(Ticks),
    /// Text frames, played once at `rate` a second from the first connection on.
    Recording {
        frames: Vec<String>,
        rate: u64,
    },
}

impl Content {
    fn rate(&self) -> u64 {
        match self {
            Self::Ticks(ticks) => ticks.rate.get(),
            Self::Recording { rate, .. } => *rate,
        }
    }

    fn past(&self) -> u64 {
        match self {
            Self::Ticks(ticks) => ticks.past,
            Self::Recording { .. } => 0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub content: Content,
    /// The market closes after this many messages. Connections stay open.
    pub limit: Option<u64>,
    /// Messages held for a subscriber whose socket is full, before it is cancelled.
    pub buffer: u64,
    /// Keeps every message until it is acknowledged, and lets a subscription name where it starts.
    pub resume: bool,
    /// The most trades in one reply of the history.
    pub page_size: u64,
    /// Trade ids, of every symbol, that the history does not have.
    pub missing_history: Option<RangeInclusive<u64>>,
    pub listen: SocketAddr,
    pub rest_listen: SocketAddr,
}

impl Config {
    /// An exchange on free loopback ports, without resume.
    pub fn new(content: Content) -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            content,
            limit: None,
            buffer: 100_000,
            resume: false,
            page_size: 1_000,
            missing_history: None,
            listen: any_port,
            rest_listen: any_port,
        }
    }

    pub fn ticks(ticks: &Ticks) -> Self {
        Self::new(Content::Ticks(ticks.clone()))
    }
}

/// A running exchange, until dropped.
pub struct Exchange {
    market: Arc<Market>,
    address: SocketAddr,
    rest_address: SocketAddr,
    _tasks: JoinSet<()>,
}

impl Exchange {
    pub async fn start(config: Config) -> Result<Self, Error> {
        let (listener, address) = listen(config.listen).await?;
        let (rest, rest_address) = listen(config.rest_listen).await?;
        let market = Arc::new(Market::new(config));
        let mut tasks = JoinSet::new();
        tasks.spawn(accept(listener, market.clone()));
        let routes = history::routes(market.clone());
        tasks.spawn(async move {
            // It retries failed accepts itself, and never returns.
            let _ = axum::serve(rest, routes).await;
        });
        Ok(Self { market, address, rest_address, _tasks: tasks })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `ws://HOST:PORT`
    pub fn url(&self) -> String {
        format!("ws://{}", self.address)
    }

    /// `http://HOST:PORT`, under which are `/trades` and `/counts`.
    pub fn rest_url(&self) -> String {
        format!("http://{}", self.rest_address)
    }

    pub fn counts(&self) -> Counts {
        self.market.counts()
    }

    /// Drops every WebSocket connection without a farewell. New ones are accepted.
    pub fn cut(&self) {
        self.market.cut();
    }

    /// Publishes nothing more, and returns the last position. What is due is still sent.
    pub fn close_market(&self) -> u64 {
        self.market.close()
    }
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).await.and_then(|listener| {
        let address = listener.local_addr()?;
        Ok((listener, address))
    });
    bound.map_err(|source: io::Error| Error::Io { action: format!("listen on {address}"), source })
}

async fn accept(listener: TcpListener, market: Arc<Market>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, until some connection ends.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let (market, cut) = (market.clone(), market.connection_token());
        connections.spawn(async move { cut.run_until_cancelled(subscriber::serve(&market, stream)).await });
    }
}
