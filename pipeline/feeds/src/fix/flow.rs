//! Carries a session over connection after connection, and orders its I/O so that a crash loses nothing.
//!
//! An epoch is stored after the last message of the one before is durable, and before any id uses it. The
//! inbound number is stored as receipts resolve, which reading never waits for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use feedlog_model::config::Fix;
use feedlog_model::fix::Framer;
use feedlog_model::{Context, MessageId, now_ns};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{MissedTickBehavior, timeout};

use super::FixSource;
use super::ledger::Ledger;
use super::place::Place;
use super::session::{End, Now, Output, Session};
use crate::batch::Batch;
use crate::bounded::{Pieces, Whole};
use crate::capture::Capturing;
use crate::redial::{Lost, OPENING_TIMEOUT, Redial};
use crate::tls::{self, Socket};
use crate::{Capture, Event, FeedError, Item, Link, Pending, READ_BYTES};

/// On top of the usual back-off: venues lock an account after a few failed logons in quick succession.
const REFUSED_PAUSE: Duration = Duration::from_secs(5);

fn now() -> Now {
    Now { wall_ns: now_ns(), steady: Instant::now() }
}

pub(super) struct Flow<'a> {
    source: &'a FixSource,
    link: &'a Link,
    ledger: &'a Ledger,
    context: Arc<Context>,
    session: Session<'a>,
    /// The epoch that the ledger has.
    epoch: i64,
    pending: Pending<Place>,
    redial: Redial,
}

/// What lives and dies with a connection.
struct Connection {
    socket: Box<dyn Socket>,
    buffer: Vec<u8>,
    framer: Framer,
    message: Pieces,
    capturing: Capturing,
    /// The start of its first capture interval.
    captured_from_ns: Option<i64>,
    /// The refusal that makes the feed unhealthy.
    refusal: Option<String>,
    end: Option<End>,
}

impl<'a> Flow<'a> {
    pub fn new(source: &'a FixSource, link: &'a Link, ledger: &'a Ledger, place: Place) -> Self {
        let Fix { connect, sender, target, .. } = &source.settings;
        Self {
            source,
            link,
            ledger,
            context: Arc::new(link.context(format!("fix://{connect}/{target}/{sender}"))),
            epoch: place.epoch,
            session: Session::new(&source.settings, place, now()),
            pending: Pending::default(),
            redial: Redial::new(link, 0, 0).within(source.settings.reconnect),
        }
    }

    pub async fn run(mut self) -> Result<(), FeedError> {
        let cancel = &self.link.host.cancel;
        loop {
            let (ended, refused) = match self.connect().await {
                Ok(End::LoggedOut) if cancel.is_cancelled() => break,
                // For a scheduled reset.
                Ok(End::LoggedOut) => continue,
                Ok(End::Refused(cause)) => (Lost::Retry(cause), true),
                Ok(End::Broken(cause)) => (Lost::Retry(cause), false),
                Err(lost) => (lost, false),
            };
            let again = self.redial.again(Err(ended));
            if !confirming(&mut self.pending, self.ledger, again).await?? {
                break;
            } else if refused {
                let pause = cancel.run_until_cancelled(tokio::time::sleep(REFUSED_PAUSE));
                confirming(&mut self.pending, self.ledger, pause).await?;
            }
        }
        self.settle().await
    }

    /// Waits until all that was received is durable, and stores the place as it is.
    async fn settle(&mut self) -> Result<(), FeedError> {
        self.link.outlet.flush().await?;
        self.pending = Pending::default();
        self.epoch = self.session.epoch();
        self.ledger.settle(self.session.place()).await
    }

    async fn connect(&mut self) -> Result<End, Lost> {
        let FixSource { settings, tls, .. } = self.source;
        let place = self.session.place();
        // Whatever can wait for the store does so now, while no counterparty is waiting for us.
        if place.wants_flag(settings, now_ns()) || place.reset_due_ns(settings) <= now_ns() {
            self.settle().await?;
        }
        self.ledger.reserve(place.outbound + 1).await?;
        let opening = self.link.host.cancel.run_until_cancelled(tls::open(&settings.connect, tls.as_ref()));
        let Some(socket) = confirming(&mut self.pending, self.ledger, opening).await? else {
            return Ok(End::LoggedOut);
        };
        let limit_bytes = self.link.host.max_message_bytes;
        let mut connection = Connection {
            socket: socket?,
            buffer: Vec::new(),
            framer: Framer::new(limit_bytes),
            message: Pieces::new(limit_bytes),
            capturing: Capturing::new(&self.context, true, now_ns()),
            captured_from_ns: None,
            refusal: None,
            end: None,
        };
        let _connected = self.link.connected();
        let ended = self.converse(&mut connection).await;
        let last = connection.capturing.end();
        self.record(last, &mut connection).await?;
        let _ = timeout(Capturing::TICK, connection.socket.shutdown()).await;
        ended
    }

    async fn converse(&mut self, connection: &mut Connection) -> Result<End, Lost> {
        let mut batch = Batch::new(&self.context, now_ns(), 0);
        self.session.log_on(now(), &mut outputs(self.source, self.link, self.ledger, &mut batch));
        self.pass_on(&mut batch).await?;
        let cancel = &self.link.host.cancel;
        let mut ticks = tokio::time::interval(Capturing::TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut stopping, mut answered) = (false, false);
        loop {
            let spoken = self.speak(connection).await;
            match connection.end.take() {
                Some(end) => return Ok(end),
                None => spoken?,
            }
            connection.buffer.reserve(READ_BYTES);
            tokio::select! {
                read = connection.socket.read_buf(&mut connection.buffer) => {
                    if read? == 0 {
                        // That is how most engines turn away a session that they do not know.
                        let hint = " without answering the Logon; check `sender`, `target`, `version` and `tls`";
                        let hint = if answered { "" } else { hint };
                        return Ok(End::Broken(format!("the counterparty closed the connection{hint}")));
                    }
                    answered = true;
                    self.take(connection).await?;
                }
                place = self.pending.next() => self.ledger.note_durable(place?),
                () = cancel.cancelled(), if !stopping => {
                    stopping = true;
                    connection.end = self.session.log_out(now()).err();
                }
                _ = ticks.tick() => {
                    // After we were held up, the silence was our own: what came meanwhile is still to be read.
                    if !connection.capturing.away(now_ns()) {
                        connection.end = self.session.tick(now()).err();
                    }
                    self.record(connection.capturing.advance(now_ns(), false), connection).await?;
                }
            }
        }
    }

    async fn speak(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let words = self.session.speak(now());
        if !words.is_empty() {
            self.ledger.reserve(self.session.place().outbound).await?;
            let writing = async {
                connection.socket.write_all(words.as_bytes()).await?;
                connection.socket.flush().await
            };
            timeout(OPENING_TIMEOUT, writing).await.map_err(std::io::Error::from)??;
        }
        Ok(())
    }

    /// Gives the session the messages in the buffer.
    async fn take(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let Connection { buffer, framer, message, end, .. } = connection;
        let (now, mut frames, mut garbled) = (now(), Vec::new(), None);
        let done = framer.frame(buffer, false, |frame, flaw| frames.push((frame, flaw)));
        let (mut batch, mut heard) = (Batch::new(&self.context, now.wall_ns, done), false);
        for (frame, flaw) in frames {
            if !frame.ends_record {
                message.add(&buffer[frame.range]);
                continue;
            }
            message.finish(&buffer[frame.range], |whole| match (&whole, flaw) {
                (Whole::Message(_), Some(flaw)) => garbled = Some(flaw),
                _ => {
                    let output = &mut outputs(self.source, self.link, self.ledger, &mut batch);
                    (heard, *end) = (true, self.session.receive(whole, now, output).err());
                }
            });
            if end.is_some() {
                break;
            } else if self.session.epoch() != self.epoch {
                self.pass_on(&mut batch).await?;
            }
        }
        buffer.drain(..done);
        if let Some(flaw) = garbled {
            tracing::warn!(feed = %self.link.feed, "ignored a garbled message, to be asked for again: {flaw}");
        }
        if heard {
            self.pass_on(&mut batch).await?;
        }
        self.report_health(connection);
        // An interval must not be on record before the ranges that were skipped in it.
        let whole = heard && self.session.is_whole() && !self.ledger.has_unsaved_ranges();
        self.record(connection.capturing.advance(now.wall_ns, whole), connection).await
    }

    /// Sends the batch, which must hold no message of an epoch that is not stored.
    async fn pass_on(&mut self, batch: &mut Batch) -> Result<(), Lost> {
        let receipt = batch.send(&self.link.outlet).await?;
        if self.session.epoch() != self.epoch {
            return Ok(self.settle().await?);
        }
        let receipt = match receipt {
            Some(receipt) => receipt,
            None => self.link.outlet.send_item(Item::Barrier).await?,
        };
        self.pending.push(receipt, self.session.place());
        Ok(())
    }

    fn report_health(&mut self, connection: &mut Connection) {
        let (subflow, leg) = (0, 0);
        if self.session.is_whole() {
            self.redial.note_working();
            if connection.refusal.take().is_some() {
                self.link.report(Event::Recovered { subflow, leg });
            }
        } else if let Some(cause) = self.session.refusal()
            && connection.refusal.replace(cause.clone()).as_ref() != Some(&cause)
        {
            // The time of a refusal must not be bridged.
            connection.capturing.end();
            connection.captured_from_ns = None;
            self.link.report(Event::Failing { subflow, leg, cause });
        }
    }

    /// The numbers prove more than arrival times do. A subscription is whole for as long as its connection
    /// lasts, and a drop copy, once it has caught up, ever since its first logon.
    async fn record(&self, capture: Option<Capture>, connection: &mut Connection) -> Result<(), Lost> {
        let Some(capture) = capture else { return Ok(()) };
        let first_logon_ns =
            self.session.place().first_logon_ns.filter(|_| self.source.settings.symbols.is_empty());
        let from_ns = first_logon_ns.unwrap_or(*connection.captured_from_ns.get_or_insert(capture.from_ns));
        Ok(self.link.record(Some(Capture { from_ns, ..capture })).await?)
    }
}

/// Where the session's outputs go.
#[inline]
fn outputs(source: &FixSource, link: &Link, ledger: &Ledger, batch: &mut Batch) -> impl FnMut(Output<'_>) {
    let id = |(epoch, number): (i64, u64)| MessageId::session(source.session, epoch.cast_unsigned(), number);
    move |output| match output {
        Output::Message(place, Whole::Message(bytes)) => batch.push(id(place), bytes),
        Output::Message(place, Whole::Oversize(head)) => batch.refuse(id(place), head, link.too_large()),
        Output::Skipped(skipped) => ledger.note_skipped(skipped),
    }
}

/// Waits for `work`, and meanwhile notes what becomes durable.
async fn confirming<T>(
    pending: &mut Pending<Place>,
    ledger: &Ledger,
    work: impl Future<Output = T>,
) -> Result<T, FeedError> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            done = &mut work => return Ok(done),
            place = pending.next() => ledger.note_durable(place?),
        }
    }
}
