//! One WebSocket connection: its requests, and the stream of its subscription.
//!
//! A subscriber's buffer is the stretch of the market between its cursor and the head, so it takes no
//! memory. When it overflows the subscription is cancelled and that stretch is never sent.

use std::time::Duration;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};

use super::Content;
use super::market::{Market, Selection};

/// Positions per flush: enough to fill the socket with few system calls.
const BATCH: u64 = 1024;
const PACE: Duration = Duration::from_millis(1);
const OVERFLOW_CHECK: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 1 << 20;

type Socket = WebSocketStream<TcpStream>;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
enum Request {
    Subscribe {
        #[serde(default)]
        symbols: Vec<String>,
        after: Option<u64>,
        id: Option<serde_json::Value>,
    },
    Ack {
        position: u64,
    },
    Ping,
}

/// What the reading half asks of the writing half.
enum Order {
    Stream { selection: Selection, after: Option<u64> },
    Reply(serde_json::Value),
}

/// Serves a connection until either side ends it.
pub(super) async fn serve(market: &Market, stream: TcpStream) {
    let _ = stream.set_nodelay(true);
    let config = WebSocketConfig::default().max_message_size(Some(MAX_REQUEST_BYTES));
    let handshake = tokio_tungstenite::accept_async_with_config(stream, Some(config));
    let Ok(Ok(socket)) = tokio::time::timeout(PATIENCE, handshake).await else { return };
    let (sink, requests) = socket.split();
    let (orders, inbox) = mpsc::channel(16);
    tokio::select! {
        _ = read(market, requests, orders) => {}
        _ = write(market, sink, inbox) => {}
    }
}

async fn read(market: &Market, mut requests: SplitStream<Socket>, orders: mpsc::Sender<Order>) -> Option<()> {
    let Content::Ticks(ticks) = &market.config.content else {
        // A recording plays at once, and ignores the requests that were meant for its real venue.
        orders.send(Order::Stream { selection: Selection::new(), after: None }).await.ok()?;
        loop {
            requests.next().await?.ok()?;
        }
    };
    let error = |reason: String| Order::Reply(json!({ "type": "error", "reason": reason }));
    let mut current = Selection::new();
    loop {
        let Message::Text(text) = requests.next().await?.ok()? else { continue };
        let order = match serde_json::from_str(&text) {
            Err(cause) => error(cause.to_string()),
            Ok(Request::Ping) => Order::Reply(json!({ "type": "pong" })),
            Ok(Request::Ack { position }) => {
                market.acknowledge(&current, position);
                continue;
            }
            Ok(Request::Subscribe { after: Some(_), .. }) if !market.config.resume => {
                error("this exchange does not offer resume".into())
            }
            Ok(Request::Subscribe { symbols, after, id }) => {
                match symbols.iter().map(|name| ticks.symbol(name).ok_or(name)).collect() {
                    Err(name) => error(format!("unknown symbol {name}")),
                    Ok(selection) => {
                        current = selection;
                        current.sort();
                        current.dedup();
                        if let Some(id) = id {
                            orders
                                .send(Order::Reply(json!({ "type": "subscribed", "id": id })))
                                .await
                                .ok()?;
                        }
                        Order::Stream { selection: current.clone(), after }
                    }
                }
            }
        };
        orders.send(order).await.ok()?;
    }
}

async fn write(
    market: &Market,
    mut sink: SplitSink<Socket, Message>,
    mut inbox: mpsc::Receiver<Order>,
) -> Result<(), tungstenite::Error> {
    let mut subscription: Option<Subscription> = None;
    loop {
        let behind = subscription.as_ref().is_some_and(|own| own.cursor + BATCH <= market.head());
        let pause = async {
            match (&subscription, behind) {
                (None, _) => std::future::pending().await,
                (Some(_), true) => tokio::task::yield_now().await,
                (Some(_), false) => tokio::time::sleep(PACE).await,
            }
        };
        tokio::select! {
            biased;
            Some(order) = inbox.recv() => match order {
                Order::Reply(reply) => sink.send(reply.to_string().into()).await?,
                Order::Stream { selection, after } => {
                    subscription = Some(Subscription::new(market, selection, after));
                }
            },
            () = pause => {}
        }
        if let Some(own) = &mut subscription
            && own.advance(&mut sink).await? == Flow::Overflowed
        {
            break;
        }
    }
    market.count(|counts| counts.cancelled += 1);
    drop(subscription);
    let notice = json!({ "type": "cancelled", "reason": "slow consumer" }).to_string();
    let farewell = async {
        sink.send(notice.into()).await?;
        sink.close().await
    };
    tokio::time::timeout(PATIENCE, farewell).await.unwrap_or(Ok(()))
}

#[derive(PartialEq)]
enum Flow {
    Open,
    Overflowed,
}

struct Subscription<'a> {
    market: &'a Market,
    selection: Selection,
    /// The last position dealt with.
    cursor: u64,
    /// The least it has been behind. A resumed subscription starts behind, which is not held against it.
    least_lag: u64,
    /// The buffer's size in positions, of which only some are this subscriber's.
    buffer: u64,
}

impl<'a> Subscription<'a> {
    fn new(market: &'a Market, selection: Selection, after: Option<u64>) -> Self {
        let cursor = market.subscribe(&selection, after).min(u64::MAX - BATCH);
        let buffer = match (&market.config.content, selection.len() as u64) {
            (Content::Ticks(ticks), chosen @ 1..) => {
                market.config.buffer.saturating_mul(ticks.symbols.get().into()) / chosen
            }
            _ => market.config.buffer,
        };
        Self { market, selection, cursor, least_lag: market.head().saturating_sub(cursor), buffer }
    }

    /// Sends the next batch of what is due, watching the buffer while the socket is full.
    async fn advance(&mut self, sink: &mut SplitSink<Socket, Message>) -> Result<Flow, tungstenite::Error> {
        let head = self.market.head();
        if head <= self.cursor {
            return Ok(Flow::Open);
        }
        let end = head.min(self.cursor + BATCH);
        let overflow = async {
            while self.market.head().saturating_sub(end).saturating_sub(self.least_lag) <= self.buffer {
                tokio::time::sleep(OVERFLOW_CHECK).await;
            }
        };
        let send = async {
            let mut sent = 0;
            for frame in (self.cursor + 1..=end).filter_map(|at| self.market.frame(at, &self.selection)) {
                sink.feed(Message::Text(frame)).await?;
                sent += 1;
            }
            sink.flush().await.map(|()| sent)
        };
        // Only a full socket can overflow the buffer: the simulator's own slowness is not the reader's fault.
        let sent = tokio::select! {
            biased;
            sent = tokio::task::unconstrained(send) => sent?,
            () = overflow => return Ok(Flow::Overflowed),
        };
        self.market.count(|counts| counts.sent += sent);
        self.cursor = end;
        self.least_lag = self.least_lag.min(head - end);
        Ok(Flow::Open)
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        self.market.count(|counts| counts.subscribers -= 1);
    }
}
