//! What every stand-in venue trades: event `n` of each symbol is a function of `n`, so any row can be checked.

/// 2027-01-01T00:00:00Z
const OPENING_MS: u64 = 1_798_761_600_000;

/// A trade, or a book update. Each happens a second after the one before.
#[derive(Debug, Clone, Copy)]
pub struct Event(pub u64);

impl Event {
    pub fn ms(self) -> u64 {
        OPENING_MS + self.0 * 1000 + 123
    }

    /// RFC 3339, with these digits after the milliseconds.
    pub fn time(self, finer: &str) -> String {
        format!("2027-01-01T00:{:02}:{:02}.123{finer}Z", self.0 / 60, self.0 % 60)
    }

    /// No float holds it.
    pub fn price(self) -> String {
        format!("{}.12379999458789825", 41_000 + self.0)
    }

    pub fn size(self) -> String {
        format!("0.0000000{}", 1 + self.0 % 9)
    }

    pub fn taker_buys(self) -> bool {
        self.0.is_multiple_of(3)
    }

    pub fn taker(self) -> &'static str {
        if self.taker_buys() { "buy" } else { "sell" }
    }

    pub fn maker(self) -> &'static str {
        if self.taker_buys() { "sell" } else { "buy" }
    }

    /// The two bids of a book update, the second of which is removed, and its one ask.
    pub fn levels(self) -> ([[String; 2]; 2], [[String; 2]; 1]) {
        ([["1.5".into(), self.size()], ["1.25".into(), "0".into()]], [[self.price(), self.size()]])
    }
}
