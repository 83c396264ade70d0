//! Endless reconnection, shared by the feeds that dial out.
//!
//! Every moment without a connection may lose messages, but venues ban clients that reconnect too often.
//! So a connection that worked is replaced at once while a budget lasts, and all else backs off.

use std::time::Duration;

use feedlog_model::config::{Address, Reconnect};
use tokio::net::TcpStream;
use tokio::time::Instant;

use crate::{Closed, Event, FeedError, Link};

/// With one more earned every [`QUICK_EARNED_EVERY`], this stays under 150 in ten minutes.
const QUICK_BUDGET: f64 = 100.0;
const QUICK_EARNED_EVERY: Duration = Duration::from_secs(15);
/// For each of connecting, a handshake, and an expected reply.
pub(crate) const OPENING_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a connection ended, other than by cancellation.
#[derive(Debug)]
pub(crate) enum Lost {
    Retry(String),
    Stop(FeedError),
}

impl From<FeedError> for Lost {
    fn from(error: FeedError) -> Self {
        Self::Stop(error)
    }
}

impl From<Closed> for Lost {
    fn from(closed: Closed) -> Self {
        Self::Stop(closed.into())
    }
}

impl From<std::io::Error> for Lost {
    fn from(error: std::io::Error) -> Self {
        Self::Retry(format!("the connection failed: {error}"))
    }
}

impl Lost {
    pub fn idle(timeout: Duration) -> Self {
        Self::Retry(format!("no message came for {timeout:?} (idle_timeout)"))
    }
}

pub(crate) async fn dial(address: &Address) -> Result<TcpStream, Lost> {
    let connecting = TcpStream::connect((address.host.as_str(), address.port));
    let connected =
        tokio::time::timeout(OPENING_TIMEOUT, connecting).await.unwrap_or_else(|late| Err(late.into()));
    let stream = connected.map_err(|error| Lost::Retry(format!("cannot connect to {address}: {error}")))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The reconnections of one sub-flow and leg.
pub(crate) struct Redial {
    link: Link,
    subflow: u32,
    leg: u32,
    bounds: Reconnect,
    delay: Duration,
    quick: f64,
    counted_at: Instant,
    worked: bool,
}

impl Redial {
    pub fn new(link: &Link, subflow: u32, leg: u32) -> Self {
        let (bounds, quick, counted_at) = (Reconnect::default(), QUICK_BUDGET, Instant::now());
        Self {
            link: link.clone(),
            subflow,
            leg,
            bounds,
            delay: Duration::ZERO,
            quick,
            counted_at,
            worked: false,
        }
    }

    pub fn within(self, bounds: Reconnect) -> Self {
        Self { bounds, ..self }
    }

    /// The current connection has brought a message.
    pub fn note_working(&mut self) {
        if !std::mem::replace(&mut self.worked, true) {
            self.link.report(Event::Recovered { subflow: self.subflow, leg: self.leg });
        }
    }

    /// Waits until the next attempt is due, and says whether to make it.
    pub async fn again(&mut self, ended: Result<(), Lost>) -> Result<bool, FeedError> {
        let cause = match ended {
            Err(Lost::Stop(error)) => return Err(error),
            Err(Lost::Retry(cause)) if !self.link.host.cancel.is_cancelled() => cause,
            Ok(()) | Err(Lost::Retry(_)) => return Ok(false),
        };
        self.link.report(Event::Failing { subflow: self.subflow, leg: self.leg, cause });
        let since = std::mem::replace(&mut self.counted_at, Instant::now()).elapsed();
        self.quick = QUICK_BUDGET.min(self.quick + since.div_duration_f64(QUICK_EARNED_EVERY));
        if std::mem::take(&mut self.worked) && self.quick >= 1.0 {
            self.quick -= 1.0;
            self.delay = Duration::ZERO;
        }
        let Reconnect { min, max } = self.bounds;
        self.delay = (self.delay.max(min.0) * 2).min(max.0);
        let pause = tokio::time::sleep(self.delay.mul_f64(rand::random_range(0.5..1.0)).max(min.0));
        Ok(self.link.host.cancel.run_until_cancelled(pause).await.is_some())
    }
}
