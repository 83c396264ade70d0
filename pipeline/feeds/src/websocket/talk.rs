//! What we say on a WebSocket: the opening steps, pings, pongs and acknowledgements.
//!
//! Writing runs beside reading, so that keep-alives go out while the reader waits for room in the queue.

use std::collections::VecDeque;
use std::time::Duration;

use feedlog_model::config::{Ping, WebSocket};
use memchr::memmem;
use soketto::base::OpCode;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior};

use super::frames::encode;
use crate::redial::OPENING_TIMEOUT;

/// A message longer than this is never taken for a pong.
const LONGEST_PONG_BYTES: usize = 512;
const WAITING_FRAMES: usize = 64;

/// Hands frames to the writer.
pub(super) struct Voice(mpsc::Sender<Vec<Vec<u8>>>);

impl Voice {
    /// A voice, and the writer that ends when the voice is dropped.
    pub fn new(
        mut socket: impl AsyncWrite + Unpin,
        settings: &WebSocket,
    ) -> (Self, impl Future<Output = std::io::Result<()>>) {
        let (sender, mut waiting) = mpsc::channel::<Vec<Vec<u8>>>(WAITING_FRAMES);
        let (Ping { text, interval, .. }, pace) = (settings.ping.clone().unwrap_or_default(), pace(settings));
        let writer = async move {
            let mut pings = tokio::time::interval_at(Instant::now() + interval.0, interval.0);
            pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                let frames = tokio::select! {
                    frames = waiting.recv() => frames,
                    _ = pings.tick() => Some(vec![match &text {
                        Some(text) => encode(OpCode::Text, text.expose().as_bytes()),
                        None => encode(OpCode::Ping, &[]),
                    }]),
                };
                let Some(frames) = frames else { return Ok(()) };
                for (index, frame) in frames.iter().enumerate() {
                    if index > 0 && !pace.is_zero() {
                        tokio::time::sleep(pace).await;
                    }
                    socket.write_all(frame).await?;
                    socket.flush().await?;
                }
            }
        };
        (Self(sender), writer)
    }

    /// A peer that has stopped reading misses the frame. Waiting for it would stop our own reading.
    pub fn say(&self, opcode: OpCode, payload: &[u8]) {
        let _ = self.0.try_send(vec![encode(opcode, payload)]);
    }

    pub fn close(&self) {
        self.say(OpCode::Close, &1000u16.to_be_bytes());
    }
}

fn pace(settings: &WebSocket) -> Duration {
    settings.pace.map_or(Duration::ZERO, |pace| pace.0)
}

/// One step of the opening, with its templates filled.
pub(super) struct Step {
    pub texts: Vec<String>,
    pub expect: Option<String>,
}

/// The steps that subscribe a new connection.
pub(super) struct Opening {
    steps: VecDeque<Step>,
    total: usize,
    pace: Duration,
    /// When `pace` lets the last text that has been handed over go out.
    said_by: Instant,
    expecting: Option<(String, Instant)>,
}

impl Opening {
    pub fn start(steps: VecDeque<Step>, settings: &WebSocket, voice: &Voice) -> Self {
        let (total, pace) = (steps.len(), pace(settings));
        let mut opening = Self { total, steps, pace, said_by: Instant::now(), expecting: None };
        opening.proceed(voice);
        opening
    }

    fn proceed(&mut self, voice: &Voice) {
        let mut frames = Vec::new();
        while self.expecting.is_none()
            && let Some(step) = self.steps.pop_front()
        {
            frames.extend(step.texts.iter().map(|text| encode(OpCode::Text, text.as_bytes())));
            self.said_by = Instant::now() + self.pace * frames.len().saturating_sub(1) as u32;
            self.expecting = step.expect.map(|text| (text, self.said_by + OPENING_TIMEOUT));
        }
        let _ = voice.0.try_send(frames);
    }

    #[inline]
    pub fn hear(&mut self, message: &[u8], voice: &Voice) {
        if self.expecting.take_if(|(text, _)| memmem::find(message, text.as_bytes()).is_some()).is_some() {
            self.proceed(voice);
        }
    }

    pub fn is_done(&self) -> bool {
        self.expecting.is_none() && Instant::now() >= self.said_by
    }

    /// What is wrong, if the awaited reply is overdue.
    pub fn overdue(&self) -> Option<String> {
        let (text, _) = self.expecting.as_ref().filter(|(_, deadline)| Instant::now() > *deadline)?;
        let step = self.total - self.steps.len();
        Some(format!("subscribe step {step}: no message with {text:?} came within {OPENING_TIMEOUT:?}"))
    }
}

/// How a message relates to our text pings.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Pong {
    No,
    /// It is recorded like any message, but does not show that data flows.
    Within,
    /// The bare reply, which is neither recorded nor a sign of data.
    Bare,
}

impl Pong {
    #[inline]
    pub fn of(message: &[u8], ping: Option<&Ping>) -> Self {
        let Some(ping) = ping.filter(|ping| ping.text.is_some() && message.len() <= LONGEST_PONG_BYTES)
        else {
            return Self::No;
        };
        let reply = ping.reply.as_deref();
        if message.eq_ignore_ascii_case(reply.unwrap_or("pong").as_bytes()) {
            Self::Bare
        } else if memmem::find(message, reply.unwrap_or("\"pong\"").as_bytes()).is_some() {
            Self::Within
        } else {
            Self::No
        }
    }
}
