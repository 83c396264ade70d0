//! The tags and message types that the session knows, and the header of a message that came in.

use feedlog_model::fix::{self, Field};

pub(super) mod tag {
    pub const BEGIN_SEQ_NO: u32 = 7;
    pub const BEGIN_STRING: u32 = 8;
    pub const END_SEQ_NO: u32 = 16;
    pub const MSG_SEQ_NUM: u32 = 34;
    pub const MSG_TYPE: u32 = 35;
    pub const NEW_SEQ_NO: u32 = 36;
    pub const POSS_DUP_FLAG: u32 = 43;
    pub const REF_SEQ_NUM: u32 = 45;
    pub const SENDER_COMP_ID: u32 = 49;
    pub const SENDING_TIME: u32 = 52;
    pub const SYMBOL: u32 = 55;
    pub const TARGET_COMP_ID: u32 = 56;
    pub const TEXT: u32 = 58;
    pub const ENCRYPT_METHOD: u32 = 98;
    pub const HEART_BT_INT: u32 = 108;
    pub const TEST_REQ_ID: u32 = 112;
    pub const ORIG_SENDING_TIME: u32 = 122;
    pub const GAP_FILL_FLAG: u32 = 123;
    pub const RESET_SEQ_NUM_FLAG: u32 = 141;
    pub const NO_RELATED_SYM: u32 = 146;
    pub const MD_REQ_ID: u32 = 262;
    pub const SUBSCRIPTION_REQUEST_TYPE: u32 = 263;
    pub const MARKET_DEPTH: u32 = 264;
    pub const MD_UPDATE_TYPE: u32 = 265;
    pub const NO_MD_ENTRY_TYPES: u32 = 267;
    pub const MD_ENTRY_TYPE: u32 = 269;
    pub const MD_REQ_REJ_REASON: u32 = 281;
    pub const REF_TAG_ID: u32 = 371;
    pub const SESSION_REJECT_REASON: u32 = 373;
    pub const BUSINESS_REJECT_REF_ID: u32 = 379;
    pub const BUSINESS_REJECT_REASON: u32 = 380;
    pub const DEFAULT_APPL_VER_ID: u32 = 1137;
    pub const SESSION_STATUS: u32 = 1409;
}

pub(super) mod kind {
    pub const HEARTBEAT: u8 = b'0';
    pub const TEST_REQUEST: u8 = b'1';
    pub const RESEND_REQUEST: u8 = b'2';
    pub const REJECT: u8 = b'3';
    pub const SEQUENCE_RESET: u8 = b'4';
    pub const LOGOUT: u8 = b'5';
    pub const LOGON: u8 = b'A';
    pub const MARKET_DATA_REQUEST: u8 = b'V';
    pub const MARKET_DATA_REQUEST_REJECT: u8 = b'Y';
    pub const BUSINESS_MESSAGE_REJECT: u8 = b'j';
    /// Stands for every type of more than one character.
    pub const OTHER: u8 = 0;
}

/// A message, or the beginning of one that is over the size limit.
#[derive(Debug, Default)]
pub(super) struct Message<'a> {
    pub bytes: &'a [u8],
    pub version: &'a [u8],
    pub sender: &'a [u8],
    pub target: &'a [u8],
    pub kind: u8,
    /// 0 if it has none.
    pub number: u64,
}

impl<'a> Message<'a> {
    /// Reads no further than it must. The rest of the message is the processor's to judge.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut message = Self { bytes, ..Self::default() };
        for Field { tag, value } in fix::fields(bytes).map_while(Result::ok) {
            match (tag, value) {
                (tag::BEGIN_STRING, _) => message.version = value,
                (tag::MSG_TYPE, [kind]) => message.kind = *kind,
                (tag::MSG_TYPE, _) => message.kind = kind::OTHER,
                (tag::MSG_SEQ_NUM, _) => message.number = fix::number(value).unwrap_or(0),
                (tag::SENDER_COMP_ID, _) => message.sender = value,
                (tag::TARGET_COMP_ID, _) => message.target = value,
                _ => {}
            }
            if message.number > 0 && !message.sender.is_empty() && !message.target.is_empty() {
                break;
            }
        }
        message
    }

    /// Whether it belongs to the session layer. Such a message is never stored: it may echo a credential.
    #[inline]
    pub fn is_administrative(&self) -> bool {
        matches!(self.kind, kind::HEARTBEAT..=kind::LOGOUT | kind::LOGON)
    }

    pub fn field(&self, tag: u32) -> Option<&'a [u8]> {
        fix::find(self.bytes, tag)
    }

    pub fn integer(&self, tag: u32) -> Option<u64> {
        fix::number(self.field(tag)?)
    }

    pub fn flag(&self, tag: u32) -> bool {
        self.field(tag) == Some(b"Y")
    }

    /// Why it refuses something, in the counterparty's words and codes, with `secrets` left out.
    pub fn reason<'s>(&self, secrets: impl Iterator<Item = &'s str>) -> String {
        /// A shorter value is a flag or a code, and hiding it would garble the text.
        const SHORTEST_SECRET_BYTES: usize = 3;
        let mut secrets: Vec<_> = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET_BYTES).collect();
        // One may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = self.field(tag::TEXT).map(|text| {
            let text = String::from_utf8_lossy(text).into_owned();
            format!("{:?}", secrets.iter().fold(text, |text, secret| text.replace(secret, "<secret>")))
        });
        let codes = [
            tag::MD_REQ_REJ_REASON,
            tag::REF_TAG_ID,
            tag::SESSION_REJECT_REASON,
            tag::BUSINESS_REJECT_REASON,
            tag::SESSION_STATUS,
        ];
        let codes = codes.into_iter().filter_map(|tag| Some(format!("{tag}={}", self.integer(tag)?)));
        let parts: Vec<_> = text.into_iter().chain(codes).collect();
        if parts.is_empty() { "it gave no reason".into() } else { parts.join(", ") }
    }
}
