//! How messages reach a recorder. All bytes are built beforehand, since the sender shares the cores.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use feedlog_integration_tests::{free_address, until};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::bare::BareLoop;
use crate::market::fix_message;
use crate::rig::PATIENCE;

const LINES_PER_REQUEST: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Lines,
    Tls,
    WebSocket,
    Fix,
    HttpSingle,
    HttpBatch,
}

impl Wire {
    /// The messages as they travel: whole requests, or else one piece.
    pub fn frame(self, messages: impl Iterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
        let request = |kind: &str, body: &[u8]| {
            let head =
                format!("POST /feeds/ticks HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/{kind}");
            [format!("{head}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
        };
        let mut stream = Vec::new();
        match self {
            Self::HttpSingle => return messages.map(|message| request("json", &message)).collect(),
            Self::HttpBatch => {
                let all: Vec<_> = messages.collect();
                return all
                    .chunks(LINES_PER_REQUEST)
                    .map(|lines| request("x-ndjson", &lines.join(&b'\n')))
                    .collect();
            }
            Self::Lines | Self::Tls => {
                messages.for_each(|message| stream.extend(message.iter().chain(b"\n")))
            }
            Self::Fix => messages.for_each(|message| stream.extend(message)),
            Self::WebSocket => messages.for_each(|message| {
                match u8::try_from(message.len()) {
                    Ok(length @ ..126) => stream.extend([0x81, length]),
                    _ => stream.extend([0x81, 126].into_iter().chain((message.len() as u16).to_be_bytes())),
                }
                stream.extend(message);
            }),
        }
        vec![stream]
    }
}

/// Where a recorder and its sender meet.
pub struct Meeting {
    wire: Wire,
    pub address: String,
    /// Where it is the recorder that connects.
    venue: Option<TcpListener>,
    tls: Option<TlsConnector>,
}

impl Meeting {
    /// For TLS, it writes a new certificate into `dir`.
    pub async fn new(wire: Wire, dir: &Path) -> Result<Self> {
        let mut meeting = Self { wire, address: free_address(), venue: None, tls: None };
        if matches!(wire, Wire::WebSocket | Wire::Fix) {
            meeting.venue = Some(TcpListener::bind(&meeting.address).await?);
        } else if wire == Wire::Tls {
            let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
            std::fs::write(dir.join("cert.pem"), made.cert.pem())?;
            std::fs::write(dir.join("key.pem"), made.signing_key.serialize_pem())?;
            let mut roots = rustls::RootCertStore::empty();
            roots.add(made.cert.der().clone())?;
            #[expect(deprecated, reason = "the plain builder takes the one provider that is compiled in")]
            let client = rustls::ClientConfig::builder().with_root_certificates(roots);
            meeting.tls = Some(Arc::new(client.with_no_client_auth()).into());
        }
        Ok(meeting)
    }

    /// The feed's source in a pipeline file.
    pub fn source(&self) -> String {
        let address = &self.address;
        match self.wire {
            Wire::Lines => format!("tcp: {{ listen: '{address}' }}"),
            Wire::Tls => format!("tcp: {{ listen: '{address}', tls: {{ cert: cert.pem, key: key.pem }} }}"),
            Wire::WebSocket => format!("websocket: {{ url: 'ws://{address}', idle_timeout: 1h }}"),
            Wire::Fix => {
                format!("fix: {{ connect: '{address}', sender: CLIENT, target: VENUE, heartbeat: 1h }}")
            }
            Wire::HttpSingle | Wire::HttpBatch => format!("http: {{ listen: '{address}' }}"),
        }
    }

    /// Waits for the recorder, and gets past the opening of its protocol.
    pub async fn meet(self) -> Result<Sender> {
        let mut socket = None;
        if let Some(venue) = &self.venue {
            socket =
                Some(timeout(PATIENCE, venue.accept()).await.context("the recorder did not connect")??.0);
        }
        let connected = async || {
            if socket.is_none() {
                socket = TcpStream::connect(&self.address).await.ok();
            }
            socket.is_some()
        };
        until("the recorder listens", connected).await;
        let mut socket = socket.context("no connection")?;
        socket.set_nodelay(true)?;
        let http = |count| Sender::Http { address: self.address, count, connections: Vec::new() };
        Ok(match (self.wire, self.tls) {
            (_, Some(tls)) => Sender::Stream(Box::new(tls.connect("localhost".try_into()?, socket).await?)),
            (Wire::Lines | Wire::Tls, _) => Sender::Stream(Box::new(socket)),
            (Wire::WebSocket, _) => {
                Sender::Stream(Box::new(tokio_tungstenite::accept_async(socket).await?.into_inner()))
            }
            (Wire::Fix, _) => {
                socket.read_u8().await?;
                socket.write_all(&fix_message('A', 1, "98=0|108=3600|")).await?;
                Sender::Stream(Box::new(socket))
            }
            // Each connection waits for its answer, and so for Kafka. It takes this many to keep both busy.
            (Wire::HttpSingle, _) => http(512),
            (Wire::HttpBatch, _) => http(32),
        })
    }
}

pub enum Sender {
    Stream(Box<dyn AsyncWrite + Unpin>),
    Http { address: String, count: usize, connections: Vec<TcpStream> },
    Bare(BareLoop),
}

impl Sender {
    /// Opens connections anew, since servers close the idle ones.
    pub async fn get_ready(&mut self) -> Result<()> {
        if let Self::Http { address, count, connections } = self {
            connections.clear();
            for _ in 0..*count {
                connections.push(TcpStream::connect(&*address).await?);
            }
            connections.iter().try_for_each(|connection| connection.set_nodelay(true))?;
        }
        Ok(())
    }

    /// Sends all of `pieces`, `repeats` times over.
    pub async fn send(&mut self, pieces: &[Vec<u8>], repeats: u64) -> Result<()> {
        let sent = Cell::new(0);
        let next = || {
            let index = sent.replace(sent.get() + 1);
            (index < pieces.len() * repeats as usize).then(|| &pieces[index % pieces.len()])
        };
        match self {
            Self::Stream(stream) => {
                while let Some(piece) = next() {
                    timeout(PATIENCE, stream.write_all(piece))
                        .await
                        .context("the recorder stopped reading")??;
                }
                Ok(stream.flush().await?)
            }
            Self::Http { connections, .. } => {
                let posting = connections.iter_mut().map(async |connection| {
                    let mut answer = Vec::with_capacity(1024);
                    while let Some(request) = next() {
                        post(connection, request, &mut answer).await?;
                    }
                    anyhow::Ok(())
                });
                timeout(PATIENCE, futures::future::try_join_all(posting)).await?.map(drop)
            }
            Self::Bare(bare) => std::iter::from_fn(next).try_for_each(|piece| bare.send(piece)),
        }
    }
}

/// Every recorder answers with one JSON object.
async fn post(connection: &mut TcpStream, request: &[u8], answer: &mut Vec<u8>) -> Result<()> {
    connection.write_all(request).await?;
    answer.clear();
    while !answer.trim_ascii_end().ends_with(b"}") && connection.read_buf(answer).await? > 0 {}
    ensure!(answer.starts_with(b"HTTP/1.1 200"), "the recorder answered `{}`", answer.escape_ascii());
    Ok(())
}
