//! The reading side of one open WebSocket, and its watchdog.

use std::time::Duration;

use feedlog_model::{Context, now_ns};
use soketto::base::OpCode;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, MissedTickBehavior};

use super::flow::Flow;
use super::frames::{Decoder, Incoming};
use super::request::{Request, Secrets};
use super::talk::{Opening, Pong, Voice};
use crate::batch::Batch;
use crate::bounded::Whole;
use crate::capture::Capturing;
use crate::redial::Lost;
use crate::template::{fill, position_part};
use crate::{Event, READ_BYTES};

/// How long the peer gets to answer our close frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a quiet connection is pinged, so that its capture interval goes on growing.
const PROBE_EVERY: Duration = Duration::from_millis(1500);
/// A message longer than this is never taken for a refusal.
const LONGEST_REFUSAL_BYTES: usize = 4096;

pub(super) struct Connection<'f, 'a> {
    flow: &'f mut Flow<'a>,
    voice: Voice,
    opening: Opening,
    secrets: Secrets,
    decoder: Decoder,
    buffer: Vec<u8>,
    capturing: Capturing,
    /// The source's first refusal. Other symbols may still flow, so the connection is kept.
    refusal: Option<String>,
    heard_at: Instant,
    probed_at: Instant,
}

/// What one read brought besides the batch.
#[derive(Default)]
struct Seen {
    data: bool,
    pong: bool,
    refusal: Option<String>,
    close: Option<String>,
    /// Messages from a reset onwards, which must wait for their epoch to be stored.
    held: Vec<Vec<u8>>,
}

impl<'f, 'a> Connection<'f, 'a> {
    /// `early` came with the handshake's reply.
    pub fn new(flow: &'f mut Flow<'a>, voice: Voice, request: Request, early: Vec<u8>) -> Self {
        let settings = &flow.source.settings;
        Self {
            secrets: request.secrets(),
            opening: Opening::start(request.steps, settings, &voice),
            decoder: Decoder::new(flow.link.host.max_message_bytes),
            capturing: Capturing::new(&flow.context, !settings.resends(), now_ns()),
            buffer: early,
            refusal: None,
            heard_at: Instant::now(),
            probed_at: Instant::now(),
            flow,
            voice,
        }
    }

    pub async fn run(mut self, socket: impl AsyncRead + Unpin) -> Result<(), Lost> {
        let ended = self.read(socket).await;
        if !self.flow.link.host.cancel.is_cancelled() {
            self.capturing.retract();
        }
        self.flow.link.record(self.capturing.end()).await?;
        match (ended, self.refusal) {
            // A venue hangs up on a connection without a subscription, which must not bury the reason.
            (Err(Lost::Retry(cause)), Some(refusal)) => Err(Lost::Retry(format!("{refusal}; then {cause}"))),
            (ended, _) => ended,
        }
    }

    async fn read(&mut self, mut socket: impl AsyncRead + Unpin) -> Result<(), Lost> {
        let mut cancelled = std::pin::pin!(self.flow.link.host.cancel.clone().cancelled_owned());
        let mut ticks = tokio::time::interval(Capturing::TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut close_by = None;
        self.take().await?;
        loop {
            self.buffer.reserve(READ_BYTES);
            tokio::select! {
                read = socket.read_buf(&mut self.buffer) => match read? {
                    0 => return Err(Lost::Retry("the source closed the connection".into())),
                    // It can no longer be acknowledged, so it will come again.
                    _ if close_by.is_some() && self.flow.source.settings.resends() => self.buffer.clear(),
                    _ => self.take().await?,
                },
                position = self.flow.next_durable() => self.acknowledge(&position?),
                () = &mut cancelled, if close_by.is_none() => {
                    while self.flow.owes() {
                        let position = self.flow.next_durable().await?;
                        self.acknowledge(&position);
                    }
                    self.voice.close();
                    close_by = Some(Instant::now() + CLOSE_TIMEOUT);
                }
                _ = ticks.tick() => match close_by {
                    Some(deadline) if Instant::now() > deadline => return Ok(()),
                    Some(_) => {}
                    None => self.watch().await?,
                },
            }
        }
    }

    async fn watch(&mut self) -> Result<(), Lost> {
        let settings = &self.flow.source.settings;
        let away = self.capturing.away(now_ns());
        self.flow.link.record(self.capturing.advance(now_ns(), false)).await?;
        if away {
            // The silence was our own: what came meanwhile is still to be read.
        } else if let Some(problem) = self.opening.overdue() {
            return Err(Lost::Retry(problem));
        } else if self.heard_at.elapsed() > settings.idle_timeout.0 {
            return Err(Lost::idle(settings.idle_timeout.0));
        } else if self.heard_at.max(self.probed_at).elapsed() > PROBE_EVERY && !settings.resends() {
            self.probed_at = Instant::now();
            self.voice.say(OpCode::Ping, &[]);
        }
        Ok(())
    }

    /// Passes on the messages in the buffer.
    async fn take(&mut self) -> Result<(), Lost> {
        let Self { flow, voice, opening, secrets, decoder, buffer, .. } = self;
        let (received_ns, source) = (now_ns(), flow.source);
        let (mut batch, mut seen) = (Batch::new(&flow.context, received_ns, buffer.len()), Seen::default());
        let decoded = decoder.decode(buffer, |incoming| match incoming {
            Incoming::Data(Whole::Message(message)) => {
                let refusal = message.len() <= LONGEST_REFUSAL_BYTES
                    && source.refused.iter().any(|text| text.find(message).is_some());
                let kept = if refusal {
                    seen.refusal.get_or_insert_with(|| secrets.quote(message));
                    !secrets.are_in(message)
                } else {
                    opening.hear(message, voice);
                    let pong = Pong::of(message, source.settings.ping.as_ref());
                    seen.data |= pong == Pong::No;
                    seen.pong |= pong != Pong::No;
                    pong != Pong::Bare
                };
                if kept && !(seen.held.is_empty() && flow.admit(message, &mut batch)) {
                    seen.held.push(message.to_vec());
                }
            }
            Incoming::Data(Whole::Oversize(head)) => {
                seen.data = true;
                batch.refuse(flow.minter.mint(), head, flow.link.too_large());
            }
            Incoming::Ping(payload) => voice.say(OpCode::Pong, payload),
            Incoming::Pong => seen.pong = true,
            Incoming::Close { code, reason } => {
                let code = code.unwrap_or(1005);
                seen.close =
                    Some(format!("the source closed the connection: {code} {}", secrets.quote(reason)));
            }
        });
        for message in std::mem::take(&mut seen.held) {
            while !flow.admit(&message, &mut batch)
                && let Some(progress) = &mut flow.progress
            {
                tracing::warn!(feed = %flow.link.feed, "the source's position went back; starting a new epoch");
                progress.begin_epoch().await?;
            }
        }
        if let (Some(receipt), Some(progress)) = (batch.send(&flow.link.outlet).await?, &mut flow.progress) {
            progress.sent(receipt);
        }
        self.note(&seen, received_ns).await?;
        let used = decoded.map_err(|error| Lost::Retry(format!("the source broke the protocol: {error}")))?;
        self.buffer.drain(..used);
        seen.close.map_or(Ok(()), |cause| Err(Lost::Retry(cause)))
    }

    /// Draws the consequences of a read for health, the watchdog and the capture interval.
    async fn note(&mut self, seen: &Seen, received_ns: i64) -> Result<(), Lost> {
        if let Some(words) = &seen.refusal {
            let (Context { subflow, leg, .. }, cause) =
                (&*self.flow.context, format!("the source refused: {words}"));
            self.refusal.get_or_insert_with(|| cause.clone());
            self.flow.link.report(Event::Failing { subflow: *subflow, leg: *leg, cause });
        }
        let subscribed = self.opening.is_done();
        // While a symbol is refused its messages are missed, however well the others flow.
        let whole = subscribed && self.refusal.is_none();
        if seen.data {
            self.heard_at = Instant::now();
            if subscribed {
                self.flow.note_working(whole);
            }
        }
        let due = match seen.pong && !seen.data && whole {
            true => self.capturing.note_alive(received_ns),
            false => self.capturing.advance(received_ns, seen.data && whole),
        };
        Ok(self.flow.link.record(due).await?)
    }

    fn acknowledge(&self, position: &str) {
        if let Some(template) = &self.flow.source.settings.ack {
            self.voice.say(OpCode::Text, fill(template, |name| position_part(name, position)).as_bytes());
        }
    }
}
