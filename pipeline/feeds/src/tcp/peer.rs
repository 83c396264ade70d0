//! One TCP connection: lines in, and counts of durable lines out.
//!
//! Every line after the token counts, blank and refused ones too, so the count is the sender's own line
//! number. Reading never waits for the peer to read our replies.

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::config::{Secret, Tcp};
use feedlog_model::{Context, Minter, now_ns};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, MissedTickBehavior, timeout};

use crate::batch::Batch;
use crate::bounded::{Pieces, Whole};
use crate::capture::Capturing;
use crate::redial::{Lost, OPENING_TIMEOUT};
use crate::tls::Socket;
use crate::{Event, Item, Link, Pending, READ_BYTES};

/// At shutdown, how long a peer that cannot resend is still read, and how long any gets to take our last words.
const LINGER: Duration = Duration::from_secs(1);
/// Refusals that a peer does not read are no longer queued for it past this.
const MAX_UNSENT_BYTES: usize = 16 << 10;

pub(super) struct Peer {
    link: Link,
    context: Arc<Context>,
    ack: bool,
    dialed: bool,
    token: Option<Secret>,
    idle_timeout: Option<Duration>,
    minter: Minter,
    line: Pieces,
    lines: u64,
    pending: Pending<u64>,
    unsent: Vec<u8>,
    capturing: Capturing,
}

impl Peer {
    pub fn new(
        link: &Link,
        context: &Arc<Context>,
        settings: &Tcp,
        idle_timeout: Option<Duration>,
        dialed: bool,
    ) -> Self {
        Self {
            link: link.clone(),
            context: context.clone(),
            ack: settings.ack,
            dialed,
            token: settings.token.clone(),
            idle_timeout,
            minter: Minter::new(rand::random()),
            // A carriage return may follow the message.
            line: Pieces::new(link.host.max_message_bytes + 1),
            lines: 0,
            pending: Pending::default(),
            unsent: Vec::new(),
            capturing: Capturing::new(context, dialed && !settings.ack, now_ns()),
        }
    }

    /// Runs until the peer has finished or the host is cancelled. Calls `heard` as bytes come.
    pub async fn serve(&mut self, mut stream: Box<dyn Socket>, heard: impl FnMut()) -> Result<(), Lost> {
        let _connected = self.link.connected();
        if let Some(token) = self.token.take()
            && !timeout(OPENING_TIMEOUT, offers(&mut stream, &token)).await.unwrap_or(Ok(false))?
        {
            let cause = "the first line must be the feed's token";
            self.link.report(Event::Rejected { cause: cause.into() });
            self.unsent = format!("error: {cause}\n").into_bytes();
            return self.part(stream).await;
        }
        let ended = self.read(&mut stream, heard).await;
        self.link.record(self.capturing.end()).await?;
        ended?;
        self.part(stream).await
    }

    async fn read(&mut self, stream: &mut Box<dyn Socket>, mut heard: impl FnMut()) -> Result<(), Lost> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let cancel = self.link.host.cancel.clone();
        let mut cancelled = std::pin::pin!(cancel.cancelled());
        let mut ticks = tokio::time::interval(Capturing::TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut buffer = Vec::with_capacity(READ_BYTES);
        let (mut heard_at, mut stop_at) = (Instant::now(), None);
        loop {
            tokio::select! {
                read = reader.read_buf(&mut buffer) => {
                    if read? == 0 {
                        return self.take_unfinished().await;
                    }
                    heard();
                    self.take(&buffer).await?;
                    buffer.clear();
                    heard_at = Instant::now();
                }
                lines = self.pending.next(), if self.unsent.is_empty() => self.unsent = format!("{}\n", lines?).into_bytes(),
                written = writer.write(&self.unsent), if !self.unsent.is_empty() => {
                    // A peer that is gone may still have lines on their way to us.
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                () = &mut cancelled, if stop_at.is_none() => match self.ack {
                    true => return Ok(()),
                    false => stop_at = Some(Instant::now() + LINGER),
                },
                _ = ticks.tick() => {
                    let away = self.capturing.away(now_ns());
                    self.link.record(self.capturing.advance(now_ns(), false)).await?;
                    let quiet = if away { Duration::ZERO } else { heard_at.elapsed() };
                    if stop_at.is_some_and(|at| quiet > Capturing::TICK || Instant::now() > at) {
                        return Ok(());
                    } else if let Some(limit) = self.idle_timeout.filter(|limit| quiet > *limit) {
                        return Err(Lost::idle(limit));
                    }
                }
            }
        }
    }

    async fn take(&mut self, input: &[u8]) -> Result<(), Lost> {
        let (received_ns, lines_before) = (now_ns(), self.lines);
        let mut batch = Batch::new(&self.context, received_ns, input.len());
        let (mut start, mut speaks_http) = (0, false);
        for end in memchr::memchr_iter(b'\n', input) {
            self.lines += 1;
            self.line.finish(&input[start..end], |whole| {
                let (Whole::Message(line) | Whole::Oversize(line)) = whole;
                let message = line.strip_suffix(b"\r").unwrap_or(line);
                if self.lines == 1 && !self.dialed && opens_web_request(line) {
                    speaks_http = true;
                } else if matches!(whole, Whole::Oversize(_))
                    || message.len() > self.link.host.max_message_bytes
                {
                    let reason = self.link.too_large();
                    if self.ack && self.unsent.len() < MAX_UNSENT_BYTES {
                        self.unsent.extend(format!("error: line {}: {reason}\n", self.lines).bytes());
                    }
                    batch.refuse(self.minter.mint(), message, reason);
                } else if !message.is_empty() {
                    batch.push(self.minter.mint(), message);
                }
            });
            start = end + 1;
        }
        // Any web page can make a browser post to a local port.
        if speaks_http {
            let cause = "this feed takes plain lines, not HTTP or HTTPS".to_owned();
            self.link.report(Event::Rejected { cause: cause.clone() });
            return Err(Lost::Retry(cause));
        }
        self.line.add(&input[start..]);
        let receipt = batch.send(&self.link.outlet).await?;
        if self.ack && self.lines > lines_before {
            let receipt = match receipt {
                Some(receipt) => receipt,
                None => self.link.outlet.send_item(Item::Barrier).await?,
            };
            self.pending.push(receipt, self.lines);
        }
        Ok(self.link.record(self.capturing.advance(received_ns, true)).await?)
    }

    /// A sender's last line needs no line end. From a source that we dialed, it means that the line was cut.
    async fn take_unfinished(&mut self) -> Result<(), Lost> {
        if self.line.is_empty() || (self.dialed && self.ack) {
            return Ok(());
        } else if !self.dialed {
            return self.take(b"\n").await;
        }
        let mut batch = Batch::new(&self.context, now_ns(), 0);
        self.line.finish(&[], |(Whole::Message(head) | Whole::Oversize(head))| {
            batch.refuse(self.minter.mint(), head, "the connection ended in the middle of the line".into());
        });
        Ok(batch.send(&self.link.outlet).await.map(drop)?)
    }

    /// Sends the last count. Closing with unread input would reset the connection and could destroy it.
    async fn part(&mut self, mut stream: Box<dyn Socket>) -> Result<(), Lost> {
        while !self.pending.is_empty() {
            self.unsent.extend(format!("{}\n", self.pending.next().await?).bytes());
        }
        let farewell = async {
            stream.write_all(&self.unsent).await?;
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, farewell).await;
        Ok(())
    }
}

/// Reads the first line and not a byte more.
async fn offers(stream: &mut Box<dyn Socket>, token: &Secret) -> std::io::Result<bool> {
    const LONGEST_LINE_BYTES: usize = 4096;
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') && line.len() < LONGEST_LINE_BYTES {
        line.push(stream.read_u8().await?);
    }
    Ok(token.is(line.trim_ascii_end()))
}

/// Whether a connection's first line is a browser's: an HTTP request, or the TLS handshake before one.
fn opens_web_request(line: &[u8]) -> bool {
    line.starts_with(b"POST /") || line.ends_with(b" HTTP/1.1\r") || line.starts_with(b"\x16\x03")
}
