//! A loopback proxy that makes a server seem far away: its replies come late, and as many at once as ever.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

const READS_UNDER_WAY: usize = 4096;

pub struct DelayLine {
    pub address: String,
    _task: JoinSet<()>,
}

impl DelayLine {
    pub async fn open(server: &str, delay: Duration) -> io::Result<Self> {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").await?, server.to_owned());
        let (address, mut task) = (listener.local_addr()?.to_string(), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, server.clone(), delay));
            }
        });
        Ok(Self { address, _task: task })
    }
}

async fn relay(mut client: TcpStream, server: String, delay: Duration) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    [&client, &server].iter().try_for_each(|socket| socket.set_nodelay(true))?;
    let ((mut requests, mut to_client), (mut replies, mut to_server)) = (client.split(), server.split());
    let (held, mut due) = mpsc::channel(READS_UNDER_WAY);
    let hold = async {
        let mut bytes = vec![0; 64 << 10];
        while let count @ 1.. = replies.read(&mut bytes).await? {
            held.send((Instant::now() + delay, bytes[..count].to_vec())).await.map_err(io::Error::other)?;
        }
        Ok(())
    };
    let release = async {
        while let Some((time, bytes)) = due.recv().await {
            sleep_until(time).await;
            to_client.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = tokio::io::copy(&mut requests, &mut to_server) => ended.map(drop),
        ended = hold => ended,
        ended = release => ended,
    }
}
