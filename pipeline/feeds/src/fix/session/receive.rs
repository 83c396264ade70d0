//! What the session does with each message.
//!
//! An administrative message is acted on when it arrives, even behind a gap, so that two sides that both
//! miss something cannot wait for each other. Everything else is released in the order of its numbers.

use feedlog_model::config::{Fix, Secret};

use super::{End, Now, Output, Session, Stage, release};
use crate::bounded::Whole;
use crate::fix::inbound::Payload;
use crate::fix::message::{Message, kind, tag};
use crate::fix::outbound::Body;

/// SessionRejectReason: the value is out of range.
const VALUE_IS_INCORRECT: u8 = 5;

impl Session<'_> {
    /// Takes a message that is not garbled.
    #[inline]
    pub fn receive(
        &mut self,
        whole: Whole<'_>,
        now: Now,
        output: &mut impl FnMut(Output<'_>),
    ) -> Result<(), End> {
        let (Whole::Message(bytes) | Whole::Oversize(bytes)) = whole;
        let message = Message::read(bytes);
        self.outbound.now_ns = now.wall_ns;
        (self.connection.heard_at, self.connection.tested) = (now.steady, false);
        self.admit(&message)?;
        if message.kind == kind::LOGON && !message.flag(tag::POSS_DUP_FLAG) {
            self.logged_on(&message, now, output)?;
        } else if message.kind == kind::SEQUENCE_RESET && !message.flag(tag::GAP_FILL_FLAG) {
            // Its own number means nothing.
            let next = self.new_number(&message, self.inbound.next());
            self.inbound.skip_to(next.unwrap_or(0), &mut release(&self.place, now, output));
            return Ok(());
        } else if message.number < self.inbound.next() {
            return if message.flag(tag::POSS_DUP_FLAG) { Ok(()) } else { Err(self.too_low(&message)) };
        }
        let payload = match whole {
            _ if message.kind == kind::SEQUENCE_RESET => self
                .new_number(&message, message.number + 1)
                .map_or(Payload::Spent, |next| Payload::GapFill { next }),
            _ if message.is_administrative() => Payload::Spent,
            Whole::Message(_) => Payload::Data(bytes),
            Whole::Oversize(_) => Payload::Oversize(bytes),
        };
        let is_ahead = message.number > self.inbound.next();
        self.inbound.accept(message.number, payload, &mut release(&self.place, now, output));
        self.place.logged_out = message.kind == kind::LOGOUT && !self.inbound.has_gap();
        if !self.inbound.has_gap() {
            self.place.in_step_ns = Some(now.wall_ns);
        }
        self.respond(&message, now)?;
        let asked = self.connection.asked.as_ref();
        if is_ahead && asked.is_none_or(|asked| asked.until <= self.inbound.next()) {
            self.ask(1, now);
        }
        Ok(())
    }

    /// Checks that the message belongs to this session, at this stage.
    #[inline]
    fn admit(&mut self, message: &Message<'_>) -> Result<(), End> {
        let Fix { version, sender, target, .. } = self.settings;
        let (version, logging_on) =
            (version.begin_string(), matches!(self.connection.stage, Stage::LoggingOn { .. }));
        if logging_on && matches!(message.kind, kind::LOGOUT | kind::REJECT) {
            // Venues differ on whether it uses up its number, so that is left for a gap-fill to say.
            Err(End::Refused(format!("the counterparty refused the logon: {}", self.reason(message))))
        } else if logging_on && message.kind != kind::LOGON {
            Err(End::Broken("the counterparty's first message was not a Logon".into()))
        } else if (message.version, message.sender, message.target)
            != (version.as_bytes(), target.as_bytes(), sender.as_bytes())
        {
            let [its_version, from, to] =
                [message.version, message.sender, message.target].map(<[u8]>::escape_ascii);
            let got = format!("{its_version} from \"{from}\" to \"{to}\"");
            Err(self
                .break_off(format!("expected {version} from {target:?} to {sender:?}, and received {got}")))
        } else if message.number == 0 && message.kind != kind::SEQUENCE_RESET {
            Err(self.break_off("received a message without a MsgSeqNum".into()))
        } else {
            Ok(())
        }
    }

    fn logged_on(
        &mut self,
        logon: &Message<'_>,
        now: Now,
        output: &mut impl FnMut(Output<'_>),
    ) -> Result<(), End> {
        let stage = self.connection.stage;
        let (opens, flagged) =
            (matches!(stage, Stage::LoggingOn { .. }), stage == Stage::LoggingOn { flagged: true });
        if logon.flag(tag::RESET_SEQ_NUM_FLAG) || (flagged && logon.number == 1) {
            // Within a connection, all that was numbered before the reset has come before it.
            self.begin_epoch(!opens || self.place.is_finished(self.settings, true), now, output);
            self.place.reset_once.clone_from(&self.settings.reset.once);
            if !flagged {
                self.outbound.logon(true);
            }
        } else if flagged {
            return Err(self.break_off("the Logon had ResetSeqNumFlag, and its answer did not".into()));
        } else if logon.number < self.inbound.unseen() {
            return Err(self.too_low(logon));
        }
        if opens {
            self.connection.stage = Stage::LoggedOn;
            self.place.first_logon_ns.get_or_insert(now.wall_ns);
            self.subscribe(&self.settings.symbols);
        }
        Ok(())
    }

    #[inline]
    fn respond(&mut self, message: &Message<'_>, now: Now) -> Result<(), End> {
        match message.kind {
            kind::LOGON | kind::SEQUENCE_RESET => {}
            kind::TEST_REQUEST => {
                let id = message.field(tag::TEST_REQ_ID).map(String::from_utf8_lossy);
                let body = id.into_iter().fold(Body::default(), |body, id| body.with(tag::TEST_REQ_ID, id));
                self.outbound.send(kind::HEARTBEAT, &body);
            }
            kind::RESEND_REQUEST => {
                let [first, last] =
                    [tag::BEGIN_SEQ_NO, tag::END_SEQ_NO].map(|tag| message.integer(tag).unwrap_or(0));
                self.outbound.resend(first, last);
                if !self.connection.subscribed {
                    // The one behind the subscriptions was just gap-filled.
                    self.test();
                }
            }
            kind::LOGOUT if message.flag(tag::POSS_DUP_FLAG) => {}
            kind::LOGOUT if self.connection.stage == Stage::LoggingOut => return Err(End::LoggedOut),
            kind::LOGOUT => {
                self.outbound.send(kind::LOGOUT, &Body::default());
                return Err(End::Broken(format!("the counterparty logged out: {}", self.reason(message))));
            }
            kind::REJECT | kind::MARKET_DATA_REQUEST_REJECT | kind::BUSINESS_MESSAGE_REJECT => {
                let id = message.field(tag::MD_REQ_ID).or_else(|| message.field(tag::BUSINESS_REJECT_REF_ID));
                let reason = self.reason(message);
                match self.outbound.withdraw(message.integer(tag::REF_SEQ_NUM), id) {
                    Some(symbol) => {
                        self.connection.refused.push((symbol, reason));
                        self.connection.retry_at = now.steady + self.settings.heartbeat.0;
                    }
                    None => tracing::warn!("{} rejected a message: {reason}", self.settings.target),
                }
            }
            // Other symbols' data may overtake a refusal, so only the answer to our TestRequest counts.
            kind::HEARTBEAT => self.connection.subscribed = true,
            _ => {}
        }
        Ok(())
    }

    /// A SequenceReset's NewSeqNo. One below `least` is rejected.
    fn new_number(&mut self, reset: &Message<'_>, least: u64) -> Option<u64> {
        let next = reset.integer(tag::NEW_SEQ_NO).filter(|next| *next >= least);
        if next.is_none() {
            let body =
                Body::default().with(tag::REF_SEQ_NUM, reset.number).with(tag::REF_TAG_ID, tag::NEW_SEQ_NO);
            self.outbound.send(kind::REJECT, &body.with(tag::SESSION_REJECT_REASON, VALUE_IS_INCORRECT));
        }
        next
    }

    fn too_low(&mut self, message: &Message<'_>) -> End {
        let (expected, number) = (self.inbound.unseen(), message.number);
        let cause = format!("MsgSeqNum too low, expecting {expected} but received {number}");
        self.break_off(cause.clone());
        End::Refused(format!("{cause}; if the counterparty has started counting again, set `fix.reset`"))
    }

    fn reason(&self, message: &Message<'_>) -> String {
        message.reason(self.settings.logon.values().chain(self.settings.header.values()).map(Secret::expose))
    }
}
