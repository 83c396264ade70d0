//! A loopback proxy that gives one test an outage of a server that other tests are using.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

#[derive(Clone, Copy, Default)]
struct Gate {
    requests_held: bool,
    replies_held: bool,
    down: bool,
    cuts: u64,
    delay: Duration,
}

/// It runs on the test's runtime, so the test must not block its thread.
pub struct Proxy {
    address: SocketAddr,
    gate: watch::Sender<Gate>,
    _task: JoinSet<()>,
}

/// The server's address as Kafka encodes it, and the proxy's to put in its place.
#[derive(Clone)]
struct Redirect {
    from: Vec<u8>,
    to: Vec<u8>,
}

impl Proxy {
    /// Passes bytes untouched. The CQL driver keeps to it when the cluster is one node.
    pub async fn tcp(server: &str) -> Self {
        Self::start(server, false).await
    }

    /// Also replaces the broker's address in replies, or clients would go round the proxy.
    pub async fn kafka(broker: &str) -> Self {
        Self::start(broker, true).await
    }

    async fn start(server: &str, is_kafka: bool) -> Self {
        let server: SocketAddr = server.parse().expect("a proxy stands before one server, named by IP:PORT");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let encode =
            |port: u16| [server.ip().to_string().as_bytes(), &i32::from(port).to_be_bytes()].concat();
        let redirect = is_kafka.then(|| Redirect { from: encode(server.port()), to: encode(address.port()) });
        let (gate, watched) = watch::channel(Gate::default());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = listener.accept().await.unwrap();
                while connections.try_join_next().is_some() {}
                connections.spawn(relay(client, server, watched.clone(), redirect.clone()));
            }
        });
        Self { address, gate, _task: task }
    }

    /// `HOST:PORT`
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// Connections stay open and nothing passes, as with a frozen server.
    pub fn stall(&self) {
        self.gate.send_modify(|gate| (gate.requests_held, gate.replies_held) = (true, true));
    }

    /// The server gets requests and the client hears nothing.
    pub fn hold_replies(&self) {
        self.gate.send_modify(|gate| gate.replies_held = true);
    }

    /// Everything passes this much later, as with a slow server.
    pub fn slow(&self, delay: Duration) {
        self.gate.send_modify(|gate| gate.delay = delay);
    }

    /// Closes all connections, and new ones at once, as with a stopped server.
    pub fn down(&self) {
        self.gate.send_modify(|gate| gate.down = true);
    }

    /// Ends any of the above. What was held on a connection that is still open is delivered.
    pub fn restore(&self) {
        self.gate.send_modify(|gate| *gate = Gate { cuts: gate.cuts, ..Gate::default() });
    }

    /// Closes the connections that are open now, losing what they held.
    pub fn cut(&self) {
        self.gate.send_modify(|gate| gate.cuts += 1);
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    mut gate: watch::Receiver<Gate>,
    redirect: Option<Redirect>,
) -> io::Result<()> {
    let cuts = gate.borrow().cuts;
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let requests = pump(from_client, to_server, gate.clone(), |gate| gate.requests_held, None);
    let replies = pump(from_server, to_client, gate.clone(), |gate| gate.replies_held, redirect);
    tokio::select! {
        biased;
        _ = gate.wait_for(|gate| gate.down || gate.cuts != cuts) => Ok(()),
        ended = async { tokio::try_join!(requests, replies) } => ended.map(drop),
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut gate: watch::Receiver<Gate>,
    held: fn(&Gate) -> bool,
    redirect: Option<Redirect>,
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(64 << 10);
    loop {
        bytes.clear();
        match &redirect {
            Some(redirect) => redirect.read_reply(&mut from, &mut bytes).await?,
            None => drop(from.read_buf(&mut bytes).await?),
        }
        gate.wait_for(|gate| !held(gate)).await.map_err(io::Error::other)?;
        if bytes.is_empty() {
            return to.shutdown().await;
        }
        let delay = gate.borrow().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&bytes).await?;
    }
}

impl Redirect {
    /// Reads a whole reply, so that no address is split between two reads.
    async fn read_reply(&self, from: &mut ReadHalf<'_>, reply: &mut Vec<u8>) -> io::Result<()> {
        let length = from.read_u32().await?;
        reply.extend(length.to_be_bytes());
        from.take(length.into()).read_to_end(reply).await?;
        let mut start = 0;
        while let Some(found) = memchr::memmem::find(&reply[start..], &self.from) {
            start += found + self.to.len();
            reply[start - self.to.len()..start].copy_from_slice(&self.to);
        }
        Ok(())
    }
}
