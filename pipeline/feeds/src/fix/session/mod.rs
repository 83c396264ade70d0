//! The initiator's side of a FIX session, over one connection after another. It does no I/O.

mod receive;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use feedlog_model::config::Fix;

use super::inbound::{Inbound, Released};
use super::message::{kind, tag};
use super::outbound::{Body, Outbound};
use super::place::Place;
use crate::Skipped;
use crate::bounded::Whole;
use crate::redial::OPENING_TIMEOUT;

const LOGOUT_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a gap that does not move is asked for on one connection.
const RESEND_ATTEMPTS: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub(super) struct Now {
    /// Nanoseconds since 1970.
    pub wall_ns: i64,
    pub steady: Instant,
}

/// What the session hands on. An id is an epoch and a number.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Output<'a> {
    Message((i64, u64), Whole<'a>),
    Skipped(Skipped),
}

/// Why the connection is over. What is unsent should still be written.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum End {
    /// As we asked.
    LoggedOut,
    Refused(String),
    Broken(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    LoggingOn { flagged: bool },
    LoggedOn,
    LoggingOut,
}

/// Our open ResendRequest.
#[derive(Debug)]
struct Asked {
    /// It is answered when this number is next.
    until: u64,
    /// The number that was next at `since`.
    stuck_on: u64,
    since: Instant,
    attempts: u32,
}

/// What lives and dies with a connection.
#[derive(Debug)]
struct Connection {
    stage: Stage,
    stage_since: Instant,
    heard_at: Instant,
    spoke_at: Instant,
    /// A TestRequest has gone out since the last message.
    tested: bool,
    asked: Option<Asked>,
    /// The counterparty has shown that it read past our subscriptions.
    subscribed: bool,
    /// Symbols with their reasons, and when they are asked for again.
    refused: Vec<(String, String)>,
    retry_at: Instant,
}

impl Connection {
    fn new(flagged: bool, now: Instant) -> Self {
        Self {
            stage: Stage::LoggingOn { flagged },
            stage_since: now,
            heard_at: now,
            spoke_at: now,
            tested: false,
            asked: None,
            subscribed: false,
            refused: Vec::new(),
            retry_at: now,
        }
    }
}

pub(super) struct Session<'a> {
    settings: &'a Fix,
    /// Its numbers are not kept up, except that `outbound` outlives a reset that was asked for and not granted.
    place: Place,
    reset_due_ns: i64,
    inbound: Inbound,
    outbound: Outbound<'a>,
    connection: Connection,
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a Fix, place: Place, now: Now) -> Self {
        Self {
            settings,
            reset_due_ns: place.reset_due_ns(settings),
            inbound: Inbound::new(place.inbound),
            outbound: Outbound::new(settings, place.outbound),
            connection: Connection::new(false, now.steady),
            place,
        }
    }

    pub fn place(&self) -> Place {
        Place {
            inbound: self.inbound.next(),
            outbound: self.outbound.next.max(self.place.outbound),
            ..self.place.clone()
        }
    }

    pub fn epoch(&self) -> i64 {
        self.place.epoch
    }

    /// Whether all that was asked for is flowing, with nothing missing.
    pub fn is_whole(&self) -> bool {
        let Connection { subscribed, refused, .. } = &self.connection;
        *subscribed && refused.is_empty() && !self.inbound.has_gap()
    }

    /// Why a subscription is not flowing.
    pub fn refusal(&self) -> Option<String> {
        let ((symbol, reason), others) = self.connection.refused.split_first()?;
        let others = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        Some(format!("the counterparty refused the subscription to {symbol}{others}: {reason}"))
    }

    /// Takes the bytes to write.
    pub fn speak(&mut self, now: Now) -> String {
        if !self.outbound.unsent.is_empty() {
            self.connection.spoke_at = now.steady;
        }
        std::mem::take(&mut self.outbound.unsent)
    }

    /// A connection is open.
    pub fn log_on(&mut self, now: Now, output: &mut impl FnMut(Output<'_>)) {
        let flagged = self.place.wants_flag(self.settings, now.wall_ns);
        if !flagged && self.reset_due_ns <= now.wall_ns {
            self.begin_epoch(self.place.is_finished(self.settings, false), now, output);
            self.outbound.next = 1;
        }
        self.connection = Connection::new(flagged, now.steady);
        self.place.outbound = self.place().outbound;
        self.outbound.unsent.clear();
        self.outbound.now_ns = now.wall_ns;
        self.outbound.logon(flagged);
    }

    /// Messages go on being taken until the counterparty answers.
    pub fn log_out(&mut self, now: Now) -> Result<(), End> {
        self.outbound.now_ns = now.wall_ns;
        match self.connection.stage {
            Stage::LoggingOn { .. } => return Err(End::LoggedOut),
            Stage::LoggedOn => self.outbound.send(kind::LOGOUT, &Body::default()),
            Stage::LoggingOut => return Ok(()),
        }
        (self.connection.stage, self.connection.stage_since) = (Stage::LoggingOut, now.steady);
        Ok(())
    }

    /// Lets time pass.
    pub fn tick(&mut self, now: Now) -> Result<(), End> {
        self.outbound.now_ns = now.wall_ns;
        let (heartbeat, connection) = (self.settings.heartbeat.0, &mut self.connection);
        let (waited, silence) = (now.steady - connection.stage_since, now.steady - connection.heard_at);
        match connection.stage {
            Stage::LoggingOn { .. } if waited > OPENING_TIMEOUT => {
                return Err(End::Broken(format!("the Logon was not answered in {OPENING_TIMEOUT:?}")));
            }
            Stage::LoggingOut if waited > LOGOUT_TIMEOUT => return Err(End::LoggedOut),
            Stage::LoggingOn { .. } | Stage::LoggingOut => return Ok(()),
            Stage::LoggedOn if self.reset_due_ns <= now.wall_ns => return self.log_out(now),
            Stage::LoggedOn => {}
        }
        if connection.tested && silence >= heartbeat * 12 / 5 {
            return Err(End::Broken(format!(
                "nothing came for {:?}, even after a TestRequest",
                heartbeat * 12 / 5
            )));
        } else if silence >= heartbeat * 6 / 5 && !std::mem::replace(&mut connection.tested, true) {
            self.test();
        }
        if !self.connection.refused.is_empty() && now.steady >= self.connection.retry_at {
            let refused = std::mem::take(&mut self.connection.refused);
            self.subscribe(refused.iter().map(|(symbol, _)| symbol));
        }
        self.chase_gap(now)?;
        if self.outbound.unsent.is_empty() && now.steady - self.connection.spoke_at >= heartbeat {
            self.outbound.send(kind::HEARTBEAT, &Body::default());
        }
        Ok(())
    }

    /// A subscription has no acknowledgement. The answer to a TestRequest behind it stands for one.
    fn subscribe<'s>(&mut self, symbols: impl IntoIterator<Item = &'s String>) {
        symbols.into_iter().for_each(|symbol| self.outbound.subscribe(symbol));
        self.connection.subscribed = false;
        self.test();
    }

    fn test(&mut self) {
        self.outbound.send(kind::TEST_REQUEST, &Body::default().with(tag::TEST_REQ_ID, self.outbound.next));
    }

    fn ask(&mut self, attempts: u32, now: Now) {
        let next = self.inbound.next();
        let body = Body::default().with(tag::BEGIN_SEQ_NO, next).with(tag::END_SEQ_NO, 0);
        self.outbound.send(kind::RESEND_REQUEST, &body);
        self.connection.asked =
            Some(Asked { until: self.inbound.unseen(), stuck_on: next, since: now.steady, attempts });
    }

    /// Asks again for a gap that has not moved for a heartbeat interval.
    fn chase_gap(&mut self, now: Now) -> Result<(), End> {
        let next = self.inbound.next();
        let Some(asked) = self.connection.asked.as_mut().filter(|_| self.inbound.has_gap()) else {
            return Ok(());
        };
        if asked.stuck_on != next {
            *asked = Asked { stuck_on: next, since: now.steady, attempts: 1, ..*asked };
        } else if now.steady - asked.since >= self.settings.heartbeat.0 {
            let attempts = asked.attempts + 1;
            if attempts > RESEND_ATTEMPTS {
                return Err(self.break_off(format!("message {next} was neither resent nor gap-filled")));
            }
            self.ask(attempts, now);
        }
        Ok(())
    }

    /// Closes the books on the old count. Unless it is `finished`, its end is unknown and so possibly lost.
    fn begin_epoch(&mut self, finished: bool, now: Now, output: &mut impl FnMut(Output<'_>)) {
        self.inbound.skip_to(self.inbound.unseen(), &mut release(&self.place, now, output));
        if !finished {
            output(Output::Skipped(skipped(&self.place, self.inbound.next(), None, now)));
        }
        self.place.epoch = now.wall_ns.max(self.place.epoch + 1);
        (self.place.outbound, self.place.logged_out) = (1, false);
        self.reset_due_ns = self.place.reset_due_ns(self.settings);
        self.inbound = Inbound::new(1);
        self.connection.asked = None;
    }

    fn break_off(&mut self, cause: String) -> End {
        self.outbound.send(kind::LOGOUT, &Body::default().with(tag::TEXT, &cause));
        End::Broken(cause)
    }
}

fn skipped(place: &Place, first: u64, last: Option<u64>, now: Now) -> Skipped {
    Skipped { epoch: place.epoch, first, last, from_ns: place.in_step_ns, to_ns: now.wall_ns }
}

/// Gives what is released its epoch.
#[inline]
fn release(place: &Place, now: Now, output: &mut impl FnMut(Output<'_>)) -> impl FnMut(Released<'_>) {
    move |released| {
        output(match released {
            Released::Data(number, bytes) => Output::Message((place.epoch, number), Whole::Message(bytes)),
            Released::Oversize(number, head) => Output::Message((place.epoch, number), Whole::Oversize(head)),
            Released::Skipped(range) => {
                Output::Skipped(skipped(place, *range.start(), Some(*range.end()), now))
            }
        });
    }
}
