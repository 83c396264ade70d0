//! Where a session stands. As JSON it is a stored format.

use feedlog_model::config::Fix;
use serde::{Deserialize, Serialize};

/// How much earlier than our clock says a counterparty may close for a scheduled reset.
const CLOCK_SKEW_NS: i64 = 5_000_000_000;

/// Times are nanoseconds since 1970, by the ingest host's clock.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    /// When the count last started from 1. Coming from the clock, it is not used again even if the store is lost.
    pub epoch: i64,
    /// Every number before this one is accounted for.
    pub inbound: u64,
    /// No message of ours has had this number or a higher one.
    pub outbound: u64,
    /// When the session first logged on.
    pub first_logon_ns: Option<i64>,
    /// When a message last came with nothing missing before it.
    pub in_step_ns: Option<i64>,
    /// That message was a Logout.
    pub logged_out: bool,
    /// The settings `reset.once` and `outbound`, as they were when last acted on.
    pub reset_once: Option<String>,
    pub raised_to: Option<u32>,
}

impl Place {
    /// Goes on from what was `stored`, if anything.
    pub fn resume(stored: Option<Self>, settings: &Fix, now_ns: i64) -> Self {
        let mut place = stored.unwrap_or(Self {
            epoch: now_ns,
            inbound: 1,
            outbound: 1,
            first_logon_ns: None,
            in_step_ns: None,
            logged_out: false,
            reset_once: None,
            raised_to: None,
        });
        if std::mem::replace(&mut place.raised_to, settings.outbound) != settings.outbound {
            place.outbound = place.outbound.max(settings.outbound.map_or(0, u64::from));
        }
        place
    }

    /// Whether the next Logon must have ResetSeqNumFlag.
    pub fn wants_flag(&self, settings: &Fix, now_ns: i64) -> bool {
        let reset = &settings.reset;
        reset.at_logon
            || (reset.once.is_some() && reset.once != self.reset_once)
            || (reset.flag && self.reset_due_ns(settings) <= now_ns)
    }

    /// When the schedule ends this epoch.
    pub fn reset_due_ns(&self, settings: &Fix) -> i64 {
        settings.reset.next_after(self.epoch).unwrap_or(i64::MAX)
    }

    /// Whether the counterparty can have numbered nothing that we have not seen, when a reset comes between
    /// two connections. A subscription ends with its Logout. A drop copy goes on being numbered until its
    /// scheduled end, and a `flagged` reset also destroys what was numbered since.
    pub fn is_finished(&self, settings: &Fix, flagged: bool) -> bool {
        let Some(in_step_ns) = self.in_step_ns else { return self.first_logon_ns.is_none() };
        let to_the_end = !flagged && in_step_ns + CLOCK_SKEW_NS >= self.reset_due_ns(settings);
        self.logged_out && (to_the_end || !settings.symbols.is_empty())
    }
}
