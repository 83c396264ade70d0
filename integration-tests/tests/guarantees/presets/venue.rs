//! A loopback stand-in for an exchange. It follows one venue's [`Rules`], and notes each one that a client breaks.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use feedlog_integration_tests::until;
use futures::{SinkExt, StreamExt};
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use super::market::Event;
use super::rules::{Books, Client, KeepAlive, Rules, Verdict, require};
use crate::fetching::serve;

/// Coinbase's limit, applied to all.
const SUBSCRIBE_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
enum Order {
    Publish(Event),
    Say(Arc<[String]>),
    Cut,
}

#[derive(Clone)]
pub struct Venue {
    pub rules: Rules,
    /// What stands for each of `rules.origins`.
    pub origins: Vec<String>,
    books: Arc<Mutex<Books>>,
    orders: broadcast::Sender<Order>,
}

impl Venue {
    /// It lasts as long as the test's runtime.
    pub async fn open(rules: Rules) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origins = vec![format!("ws://{}", listener.local_addr().unwrap())];
        let mut venue = Self { rules, origins, books: Arc::default(), orders: broadcast::channel(1024).0 };
        let (rest, sockets) = (venue.clone(), venue.clone());
        venue.origins.push(serve(move |target| rest.answer(target)).await);
        tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(sockets.clone().accept(socket));
            }
        });
        venue
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    /// Waits for a state of the books. It fails as soon as any rule has been broken.
    pub async fn until(&self, what: &str, holds: impl Fn(&Books) -> bool) {
        let look = async || {
            let books = self.books();
            assert_eq!(books.broken, [""; 0], "{}'s rules", self.rules.preset);
            holds(&books)
        };
        until(&format!("at {}, {what}", self.rules.preset), look).await;
    }

    /// Waits until there have been `count` connections, and each open one has all symbols.
    pub async fn subscribed(&self, count: usize) {
        self.until(&format!("connection {count} has subscribed"), |books| {
            let mut open = books.connections.iter().flatten().peekable();
            let is_whole = open.peek().is_some() && open.all(|streams| *streams == self.rules.symbols.len());
            books.connections.len() >= count && is_whole
        })
        .await;
    }

    /// Lets events happen to every symbol, and tells the subscribers.
    pub fn publish(&self, count: u64) {
        let mut books = self.books();
        for _ in 0..count {
            books.last += 1;
            let _ = self.orders.send(Order::Publish(Event(books.last)));
        }
    }

    /// Lets events happen and tells nobody.
    pub fn withhold(&self, count: u64) {
        self.books().last += count;
    }

    pub fn say(&self, frames: impl IntoIterator<Item = String>) {
        let _ = self.orders.send(Order::Say(frames.into_iter().collect()));
    }

    pub fn cut(&self) {
        self.books().cut_at = Some(Instant::now());
        let _ = self.orders.send(Order::Cut);
    }

    fn answer(&self, target: &str) -> String {
        let mut books = self.books();
        books.requests.push(Instant::now());
        let url = Url::parse(&format!("http://localhost{target}")).unwrap();
        (self.rules.history)(&mut books, &url).unwrap_or_else(|rule| {
            books.broken.push(format!("{target}: {rule}"));
            "400 Bad Request\r\n\r\n".into()
        })
    }

    async fn accept(self, socket: TcpStream) {
        let (mut client, orders) = (Client::default(), self.orders.subscribe());
        let note_path = |request: &Request, response: Response| {
            client.path = request.uri().to_string();
            Ok(response)
        };
        let Ok(socket) = tokio_tungstenite::accept_hdr_async(socket, note_path).await else { return };
        let number = self.books().connections.len();
        self.books().connections.push(Some(0));
        let ended = self.converse(number, client, socket, orders).await;
        let mut books = self.books();
        books.connections[number] = None;
        books.broken.extend(ended.err());
    }

    async fn converse(
        &self,
        number: usize,
        mut client: Client,
        mut socket: WebSocketStream<TcpStream>,
        mut orders: broadcast::Receiver<Order>,
    ) -> Verdict {
        let Rules { keep_alive, connections_apart, messages_a_second, lifetime, subscribe, push, .. } =
            self.rules;
        require(
            self.books().cut_at.is_none_or(|at| at.elapsed() >= connections_apart),
            "reconnect less often",
        )?;
        let (opened_at, mut heard_at) = (Instant::now(), Vec::new());
        let (mut asked, mut pinged_at, mut unechoed) = (false, opened_at, None);
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                heard = socket.next() => {
                    heard_at.retain(|at: &Instant| at.elapsed() < Duration::from_secs(1));
                    heard_at.push(Instant::now());
                    require(heard_at.len() <= messages_a_second, "send fewer messages a second")?;
                    match (heard, keep_alive) {
                        (Some(Ok(Message::Text(text))), KeepAlive::Text { ping, pong, .. }) if text == ping => {
                            (pinged_at, self.books().kept_alive) = (Instant::now(), 1);
                            client.say(pong);
                        }
                        (Some(Ok(Message::Text(text))), _) => {
                            (asked, client.last) = (true, self.books().last);
                            let request = serde_json::from_str(&text).map_err(|_| format!("{text}: send JSON"))?;
                            subscribe(&mut client, &request).map_err(|rule| format!("{text}: {rule}"))?;
                            self.books().connections[number] = Some(client.streams.len());
                        }
                        (Some(Ok(Message::Pong(payload))), _) => {
                            require(unechoed.take() == Some(payload), "echo a ping's payload")?;
                            self.books().kept_alive += 1;
                        }
                        (Some(Ok(_)), _) => {}
                        (None | Some(Err(_)), _) => return Ok(()),
                    }
                }
                order = orders.recv() => match order.unwrap() {
                    Order::Publish(event) => client.streams.clone().iter().for_each(|to| client.say(push(to, event))),
                    Order::Say(frames) => frames.iter().for_each(|frame| client.say(frame)),
                    Order::Cut => return Ok(()),
                },
                _ = seconds.tick() => {
                    if opened_at.elapsed() > SUBSCRIBE_WITHIN && client.streams.is_empty() {
                        return require(asked, "subscribe within 5 s");
                    } else if opened_at.elapsed() >= lifetime {
                        self.books().expired += 1;
                        return Ok(());
                    }
                    match keep_alive {
                        KeepAlive::Heartbeat(beat) => client.streams.clone().iter().for_each(|to| client.say(beat(to))),
                        KeepAlive::Frames if unechoed.is_some() => {}
                        KeepAlive::Frames => {
                            let payload = unechoed.insert(format!("{:?}", opened_at.elapsed()).into());
                            client.unsent.push(Message::Ping(payload.clone()));
                        }
                        KeepAlive::Text { within, .. } => require(pinged_at.elapsed() < within, "ping in time")?,
                    }
                }
            }
            let mut unsent = futures::stream::iter(std::mem::take(&mut client.unsent)).map(Ok);
            if socket.send_all(&mut unsent).await.is_err() {
                return Ok(());
            }
        }
    }
}
