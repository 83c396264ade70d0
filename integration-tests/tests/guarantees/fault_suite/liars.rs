//! Proxies that make a correct product break a promise, to show that the suite notices.
//!
//! Neither loses anything by itself: it takes a fault to turn the lie into a loss.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep_until};

/// Longer than the processor's interval between commits.
const WRITE_DELAY: Duration = Duration::from_secs(3);

/// Acknowledges each tick to the exchange as soon as it is passed on, as an ingest that did not wait for
/// Kafka would.
pub async fn early_acknowledgements(exchange: SocketAddr) -> SocketAddr {
    listen(exchange, |client, server| async move {
        let mut client = tokio_tungstenite::accept_async(client).await.ok()?;
        let (mut server, _) = tokio_tungstenite::client_async("ws://127.0.0.1", server).await.ok()?;
        loop {
            tokio::select! {
                request = client.next() => server.send(request?.ok()?).await.ok()?,
                frame = server.next() => {
                    let frame = frame?.ok()?;
                    let tick = serde_json::from_slice::<Value>(&frame.clone().into_data());
                    client.send(frame).await.ok()?;
                    if let Some(position) = tick.unwrap_or_default()["position"].as_u64() {
                        server.send(json!({ "op": "ack", "position": position }).to_string().into()).await.ok()?;
                    }
                }
            }
        }
    })
    .await
}

/// Confirms each batch at once and writes it later, unless the processor has died by then. So offsets are
/// committed before their rows are stored.
pub async fn early_commits(database: SocketAddr) -> SocketAddr {
    // A frame starts with version, flags, stream (2 bytes), opcode and length (4 bytes).
    const BATCH: u8 = 0x0D;
    const VOID_RESULT: [u8; 9] = [0x08, 0, 0, 0, 4, 0, 0, 0, 1];
    const OWN_STREAM: [u8; 2] = [0x7F, 0xFF];
    listen(database, |client, server| async move {
        let ((mut from_client, to_client), (mut from_server, to_server)) =
            (client.into_split(), server.into_split());
        let (to_client, to_server) = (Mutex::new(to_client), Mutex::new(to_server));
        let (postpone, mut postponed) = mpsc::channel(1 << 16);
        let requests = async {
            loop {
                let mut frame = cql_frame(&mut from_client).await.ok()?;
                if frame[4] == BATCH {
                    let confirmation = [&[0x84, 0], &frame[2..4], &VOID_RESULT].concat();
                    to_client.lock().await.write_all(&confirmation).await.ok()?;
                    frame[2..4].copy_from_slice(&OWN_STREAM);
                    postpone.send((Instant::now() + WRITE_DELAY, frame)).await.ok()?;
                } else {
                    to_server.lock().await.write_all(&frame).await.ok()?;
                }
            }
        };
        let late_writes = async {
            loop {
                let (due, frame): (_, Vec<u8>) = postponed.recv().await?;
                sleep_until(due).await;
                to_server.lock().await.write_all(&frame).await.ok()?;
            }
        };
        let replies = async {
            loop {
                let frame = cql_frame(&mut from_server).await.ok()?;
                if frame[2..4] != OWN_STREAM {
                    to_client.lock().await.write_all(&frame).await.ok()?;
                }
            }
        };
        tokio::select! { end = requests => end, end = late_writes => end, end = replies => end }
    })
    .await
}

/// Waits until [`early_commits`] has written all that it confirmed.
pub async fn late_writes_done() {
    tokio::time::sleep(WRITE_DELAY + Duration::from_secs(1)).await;
}

async fn cql_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 9];
    stream.read_exact(&mut frame).await?;
    frame.resize(9 + u32::from_be_bytes(frame[5..].try_into().unwrap()) as usize, 0);
    stream.read_exact(&mut frame[9..]).await?;
    Ok(frame)
}

/// Relays each connection to the server, for as long as the test runs.
async fn listen<Relay>(server: SocketAddr, relay: fn(TcpStream, TcpStream) -> Relay) -> SocketAddr
where
    Relay: Future<Output = Option<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (client, _) = listener.accept().await.unwrap();
            tokio::spawn(relay(client, TcpStream::connect(server).await.unwrap()));
        }
    });
    address
}
