//! One sub-flow and leg: connection after connection, never two at once.

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::{Context, Minter, now_ns};
use soketto::base::OpCode;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, MissedTickBehavior};

use super::frames::{Decoder, Incoming};
use super::numbering::Verdict;
use super::open::open;
use super::progress::Progress;
use super::talk::{Opening, Pong, Voice};
use super::{Subscription, WebSocketSource};
use crate::batch::Batch;
use crate::bounded::Whole;
use crate::capture::Capturing;
use crate::redial::{Lost, Redial};
use crate::template::{public_url, with_position};
use crate::{Closed, FeedError, Link, READ_BYTES};

/// How long the peer gets to answer our close frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Flow<'a> {
    source: &'a WebSocketSource,
    subscription: &'a Subscription,
    link: &'a Link,
    context: Arc<Context>,
    minter: Minter,
    progress: Option<Progress>,
    redial: Redial,
}

/// What lives and dies with a connection.
struct Connection {
    voice: Voice,
    opening: Opening,
    decoder: Decoder,
    buffer: Vec<u8>,
    capturing: Capturing,
}

impl<'a> Flow<'a> {
    pub async fn run(
        source: &'a WebSocketSource,
        link: &'a Link,
        subflow: u32,
        leg: u32,
    ) -> Result<(), FeedError> {
        let subscription = &source.subscriptions[subflow as usize];
        let mut progress = None;
        if let Some(reader) = source.position.clone() {
            let name = format!("websocket/{}/{:016x}/{leg}", link.feed, subscription.fingerprint());
            let resumes = !source.settings.resume.is_empty();
            let loading = Progress::load(name, reader, resumes, link.host.positions.clone());
            let Some(loaded) = link.host.cancel.run_until_cancelled(loading).await else { return Ok(()) };
            progress = Some(loaded?);
        }
        let saver = futures::future::OptionFuture::from(progress.as_ref().map(Progress::saver));
        let csv = source.csv.clone();
        let context = Arc::new(Context { subflow, leg, csv, ..link.context(public_url(&subscription.url)) });
        let (minter, redial) = (Minter::new(rand::random()), Redial::new(link, subflow, leg));
        let flow = Flow { source, subscription, link, context, minter, progress, redial };
        tokio::try_join!(flow.keep_connected(), async { saver.await.transpose() }).map(drop)
    }

    async fn keep_connected(mut self) -> Result<(), FeedError> {
        loop {
            let ended = self.connect().await;
            if !self.redial.again(ended).await? {
                return Ok(self.settle(None).await?);
            }
        }
    }

    async fn connect(&mut self) -> Result<(), Lost> {
        let WebSocketSource { settings, tls, .. } = self.source;
        let opening = open(&self.subscription.url, &settings.headers, tls.as_ref());
        let Some(opened) = self.link.host.cancel.run_until_cancelled(opening).await else { return Ok(()) };
        let (socket, buffer) = opened?;
        let _connected = self.link.connected();
        let (reader, writer) = tokio::io::split(socket);
        let (voice, writing) = Voice::new(writer, settings.ping.clone());
        let resumed = self.progress.as_mut().and_then(Progress::connect);
        let mut connection = Connection {
            opening: Opening::start(self.subscription.steps(settings, resumed.as_deref()), &voice),
            decoder: Decoder::new(self.link.host.max_message_bytes),
            capturing: Capturing::new(&self.context, !settings.resends(), now_ns()),
            voice,
            buffer,
        };
        let ended = tokio::select! {
            biased;
            never = async { writing.await; std::future::pending().await } => never,
            ended = self.read(reader, &mut connection) => ended,
        };
        self.link.record(connection.capturing.end()).await?;
        ended
    }

    async fn read(
        &mut self,
        mut socket: impl AsyncRead + Unpin,
        connection: &mut Connection,
    ) -> Result<(), Lost> {
        let (settings, cancel) = (&self.source.settings, self.link.host.cancel.clone());
        let mut cancelled = std::pin::pin!(cancel.cancelled());
        let mut ticks = tokio::time::interval(Capturing::TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut heard_at, mut close_by) = (Instant::now(), None);
        self.take(connection).await?;
        loop {
            connection.buffer.reserve(READ_BYTES);
            tokio::select! {
                read = socket.read_buf(&mut connection.buffer) => {
                    if read? == 0 {
                        return Err(Lost::Retry("the source closed the connection".into()));
                    }
                    if close_by.is_some() && settings.resends() {
                        // It can no longer be acknowledged, so it will come again.
                        connection.buffer.clear();
                    } else if self.take(connection).await? {
                        heard_at = Instant::now();
                    }
                }
                position = next_durable(&mut self.progress) => self.acknowledge(&connection.voice, &position?),
                () = &mut cancelled, if close_by.is_none() => {
                    self.settle(Some(&connection.voice)).await?;
                    connection.voice.close();
                    close_by = Some(Instant::now() + CLOSE_TIMEOUT);
                }
                _ = ticks.tick() => {
                    let away = connection.capturing.away(now_ns());
                    self.link.record(connection.capturing.advance(now_ns(), false)).await?;
                    if close_by.is_some_and(|deadline| Instant::now() > deadline) {
                        return Ok(());
                    } else if away {
                        // The silence was our own: what came meanwhile is still to be read.
                    } else if let Some(problem) = connection.opening.overdue() {
                        return Err(Lost::Retry(problem));
                    } else if heard_at.elapsed() > settings.idle_timeout.0 {
                        return Err(Lost::idle(settings.idle_timeout.0));
                    }
                }
            }
        }
    }

    /// Passes on the messages in the buffer, and says whether any was more than a pong.
    async fn take(&mut self, connection: &mut Connection) -> Result<bool, Lost> {
        let Connection { voice, opening, decoder, buffer, capturing } = connection;
        let received_ns = now_ns();
        let mut batch = Batch::new(&self.context, received_ns, buffer.len());
        // Messages from a reset onwards, which must wait for their epoch to be stored.
        let mut held = Vec::new();
        let (mut heard, mut closed) = (false, None);
        let decoded = decoder.decode(buffer, |incoming| match incoming {
            Incoming::Data(Whole::Message(message)) => {
                opening.hear(message, voice);
                let pong = Pong::of(message, self.source.settings.ping.as_ref());
                heard |= pong == Pong::No;
                if pong != Pong::Bare && !(held.is_empty() && self.admit(message, &mut batch)) {
                    held.push(message.to_vec());
                }
            }
            Incoming::Data(Whole::Oversize(head)) => {
                heard = true;
                batch.refuse(self.minter.mint(), head, self.link.too_large());
            }
            Incoming::Ping(payload) => voice.say(OpCode::Pong, payload),
            Incoming::Close { code } => closed = Some(code.unwrap_or(1005)),
        });
        for message in held {
            while !self.admit(&message, &mut batch)
                && let Some(progress) = &mut self.progress
            {
                tracing::warn!(feed = %self.link.feed, "the source's position went back; starting a new epoch");
                progress.begin_epoch().await?;
            }
        }
        if let (Some(receipt), Some(progress)) = (batch.send(&self.link.outlet).await?, &mut self.progress) {
            progress.sent(receipt);
        }
        let subscribed = heard && opening.is_done();
        if subscribed {
            self.redial.note_working();
        }
        self.link.record(capturing.advance(received_ns, subscribed)).await?;
        buffer.drain(
            ..decoded.map_err(|error| Lost::Retry(format!("the source broke the protocol: {error}")))?,
        );
        match closed {
            Some(code) => Err(Lost::Retry(format!("the source closed the connection with code {code}"))),
            None => Ok(heard),
        }
    }

    /// Adds the message to the batch under its id, unless it needs a new epoch first.
    #[inline]
    fn admit(&mut self, message: &[u8], batch: &mut Batch) -> bool {
        let csv = self.context.csv.as_ref();
        match self.progress.as_mut().map_or(Verdict::Unknown, |progress| progress.judge(message, csv)) {
            Verdict::Known(id) => batch.push(id, message),
            Verdict::Unknown => batch.push(self.minter.mint(), message),
            Verdict::Seen => {}
            Verdict::Reset => return false,
        }
        true
    }

    fn acknowledge(&self, voice: &Voice, position: &str) {
        if let Some(template) = &self.source.settings.ack {
            voice.say(OpCode::Text, with_position(template, position).as_bytes());
        }
    }

    /// Waits until all that was received is durable, where the source or the next run needs to know.
    async fn settle(&mut self, voice: Option<&Voice>) -> Result<(), Closed> {
        while self.source.settings.resends()
            && self.progress.as_ref().is_some_and(|progress| !progress.is_settled())
        {
            let position = next_durable(&mut self.progress).await?;
            voice.inspect(|voice| self.acknowledge(voice, &position));
        }
        Ok(())
    }
}

async fn next_durable(progress: &mut Option<Progress>) -> Result<String, Closed> {
    match progress {
        Some(progress) => progress.next_durable().await,
        None => std::future::pending().await,
    }
}
