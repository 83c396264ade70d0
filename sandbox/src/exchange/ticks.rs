//! The generated market. Every tick is a pure function of the seed and its position, so nothing is stored
//! and a test can work out what any row must hold.
//!
//! Ticks come in rounds in which each symbol trades once, in an order that the seed decides. A trade's id
//! is the number of its round.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64_with_seed;

const NANOS_PER_SECOND: u128 = 1_000_000_000;
const NAMES: [&str; 8] =
    ["BTC-USD", "ETH-USD", "SOL-USD", "XRP-USD", "ADA-USD", "DOT-USD", "LTC-USD", "UNI-USD"];

#[derive(Clone, Debug)]
pub struct Ticks {
    pub seed: u64,
    pub symbols: NonZeroU32,
    /// Ticks a second, all symbols together.
    pub rate: NonZeroU64,
    /// How many ticks lie in the past when the market opens.
    pub past: u64,
    /// The time of the first tick after those, since the Unix epoch.
    pub opening_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// Counts all ticks, from 1.
    pub position: u64,
    pub symbol: Symbol,
    /// Counts the symbol's ticks, from 1.
    pub trade_id: u64,
    pub time_ns: i64,
    /// In hundredths.
    pub price_e2: u64,
    /// In hundred-millionths.
    pub size_e8: u64,
    pub side: &'static str,
}

/// A symbol by number. The first eight have familiar names, and the rest are `S8-USD` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

impl Ticks {
    /// A market that opens now. Zero symbols, or a rate of zero, count as one.
    pub fn new(seed: u64, symbols: u32, rate: u64) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            seed,
            symbols: NonZeroU32::new(symbols).unwrap_or(NonZeroU32::MIN),
            rate: NonZeroU64::new(rate).unwrap_or(NonZeroU64::MIN),
            past: 0,
            opening_ns: now.as_nanos() as i64,
        }
    }

    pub fn at(&self, position: u64) -> Tick {
        let symbol = self.symbol_at(position);
        let trade_id = (position - 1) / self.round() + 1;
        let noise = self.hash(1, position);
        let since_opening = i128::from(position) - i128::from(self.past) - 1;
        let interval_ns = (NANOS_PER_SECOND as u64 / self.rate).max(1);
        let elapsed_ns = since_opening * NANOS_PER_SECOND as i128 / i128::from(self.rate.get());
        // A drift of up to 2.5% above the symbol's level, under noise of a few cents.
        let level = 10_000 + self.hash(2, symbol.0.into()) % 5_000_000;
        Tick {
            position,
            symbol,
            trade_id,
            time_ns: self.opening_ns + elapsed_ns as i64 + ((noise >> 8) % interval_ns) as i64,
            price_e2: level + level * self.drift_ppm(symbol, trade_id) / 1_000_000 + (noise >> 1) % 16,
            size_e8: 1 + (noise >> 32) % 500_000_000,
            side: if noise & 1 == 0 { "buy" } else { "sell" },
        }
    }

    pub fn symbol_at(&self, position: u64) -> Symbol {
        let (round, turn) = ((position - 1) / self.round(), (position - 1) % self.round());
        Symbol(((turn + self.first_of_round(round)) % self.round()) as u32)
    }

    /// The position of a symbol's trade, whose id counts from 1.
    pub fn position_of(&self, symbol: Symbol, trade_id: u64) -> u64 {
        let round = trade_id - 1;
        let turn = (u64::from(symbol.0) + self.round() - self.first_of_round(round)) % self.round();
        round.saturating_mul(self.round()).saturating_add(turn + 1)
    }

    /// The symbol of this name, if the market lists it.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        let named = NAMES.iter().position(|known| *known == name).map(|index| index as u32);
        let symbol = Symbol(named.or_else(|| name.strip_prefix('S')?.strip_suffix("-USD")?.parse().ok())?);
        (symbol.0 < self.symbols.get() && symbol.to_string() == name).then_some(symbol)
    }

    /// Millionths that move like a random walk, and need no earlier tick: a sum of lines between random
    /// heights, each four times as long and twice as high as the one before.
    fn drift_ppm(&self, symbol: Symbol, trade_id: u64) -> u64 {
        let line = |scale: u64| {
            let (length, purpose) = (16 << (2 * scale), u64::from(symbol.0) << 8 | (3 + scale));
            let height = |corner| self.hash(purpose, trade_id / length + corner) % (400 << scale);
            let along = trade_id % length;
            (height(0) * (length - along) + height(1) * along) / length
        };
        (0..6).map(line).sum()
    }

    fn round(&self) -> u64 {
        self.symbols.get().into()
    }

    fn first_of_round(&self, round: u64) -> u64 {
        self.hash(0, round) % self.round()
    }

    fn hash(&self, purpose: u64, number: u64) -> u64 {
        xxh3_64_with_seed(&(u128::from(purpose) << 64 | u128::from(number)).to_le_bytes(), self.seed)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.get(self.0 as usize) {
            Some(name) => f.write_str(name),
            None => write!(f, "S{}-USD", self.0),
        }
    }
}

/// The tick as the exchange sends it.
impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { position, symbol, trade_id, time_ns, price_e2, size_e8, side } = self;
        write!(
            f,
            "{{\"type\":\"trade\",\"position\":{position},\"symbol\":\"{symbol}\",\"trade_id\":{trade_id},\
             \"time\":{time_ns},\"price\":\"{}.{:02}\",\"size\":\"{}.{:08}\",\"side\":\"{side}\"}}",
            price_e2 / 100,
            price_e2 % 100,
            size_e8 / 100_000_000,
            size_e8 % 100_000_000,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_count_up_by_one_per_symbol_and_time_goes_forward() {
        let ticks = Ticks { past: 500, ..Ticks::new(7, 11, 3_000) };
        let (mut last_ids, mut last_time) = ([0; 11], 0);
        for tick in (1..=2_000).map(|position| ticks.at(position)) {
            last_ids[tick.symbol.0 as usize] += 1;
            assert_eq!(tick.trade_id, last_ids[tick.symbol.0 as usize]);
            assert_eq!(ticks.position_of(tick.symbol, tick.trade_id), tick.position);
            assert_eq!(ticks.symbol(&tick.symbol.to_string()), Some(tick.symbol));
            assert!(tick.time_ns > last_time);
            last_time = tick.time_ns;
        }
        assert_eq!(["S11-USD", "S0-USD", "S09-USD"].map(|name| ticks.symbol(name)), [None; 3]);
    }

    #[test]
    fn the_seed_decides_the_market() {
        let ticks = Ticks::new(1, 8, 1_000);
        assert_eq!(ticks.at(9), ticks.clone().at(9));
        assert_ne!(ticks.at(9), Ticks { seed: 2, ..ticks }.at(9));
    }
}
