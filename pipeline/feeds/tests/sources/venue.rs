//! A WebSocket server that does only what a test tells it, on another implementation than the feed's.

use futures::{SinkExt, StreamExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::rig::soon;

pub struct Venue(pub TcpListener);

impl Venue {
    pub async fn open() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    /// A feed's settings, with more keys for `websocket`.
    pub fn feed(&self, keys: &str) -> String {
        format!("websocket: {{ url: 'ws://{}/', {keys} }}", self.0.local_addr().unwrap())
    }

    pub async fn socket(&self) -> TcpStream {
        let (socket, _) = soon(self.0.accept()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }

    pub async fn accept(&self) -> Client {
        Client::over(self.socket().await).await
    }
}

pub struct Client(pub WebSocketStream<TcpStream>);

impl Client {
    pub async fn over(socket: TcpStream) -> Self {
        Self(tokio_tungstenite::accept_async(socket).await.unwrap())
    }

    pub async fn say(&mut self, text: impl Into<String>) {
        self.0.send(Message::text(text.into())).await.unwrap();
    }

    /// The next text, or `None` once the feed has left.
    pub async fn hear(&mut self) -> Option<String> {
        loop {
            if let Message::Text(text) = soon(self.0.next()).await?.ok()? {
                return Some(text.to_string());
            }
        }
    }

    pub async fn expect(&mut self, text: &str) {
        assert_eq!(self.hear().await.as_deref(), Some(text));
    }
}
