//! Seeded mutations of valid messages. Each test does a few thousand rounds, or with
//! `FEEDLOG_FUZZ_SECONDS` goes on for that long; a failure prints the seed that repeats it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use feedlog_model::fix;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fix::{fix_table, sealed};
use crate::harness::{Output, Run};

const FIX_BODIES: [&str; 3] = [
    "35=X|52=20260413-10:00:00.250|268=2|279=0|55=A|270=1.5|273=10:00:00|453=2|448=a|448=b|279=0|55=B|270=-2e3|453=0|",
    "35=W|43=Y|52=20260413-11:00:00|122=20260413-10:00:00|55=é|95=4|96=|8=F|268=1|269=2|270=3|272=20260413|93=1|89=||",
    "35=0|",
];
const FIX_PIECES: &[&str] = &[
    "\x01",
    "|",
    "=",
    "8=FIX.4.4\x01",
    "8=FIXT.1.1|",
    "9=",
    "10=000\x01",
    "268=",
    "453=1\x01",
    "279=0\x01",
    "95=",
    "96=",
    "\n",
    "0",
    "999999999999999999",
    "e999",
    "-",
];
const JSON: &str = r#"{"s":"é\n","U":1,"u":3,"t":"2026-04-13T10:00:00.25Z","d":[{"b":[["1.5",2],["0",3e2]],"a":{"k":[1,1]},"ms":1700000000000}]}"#;
const JSON_PIECES: &[&str] = &[
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "\"",
    "\\",
    "\\ud800",
    "null",
    "[1,2],",
    "9223372036854775807",
    "e999",
    "-",
    ".",
    "0",
];

fn rounds(mut round: impl FnMut(&mut SmallRng)) {
    let seconds =
        std::env::var("FEEDLOG_FUZZ_SECONDS").map_or(0, |text| text.parse().expect("a number of seconds"));
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut seed = 0;
    while seed < 3000 || Instant::now() < end {
        let attempt = std::panic::AssertUnwindSafe(|| round(&mut SmallRng::seed_from_u64(seed)));
        assert!(std::panic::catch_unwind(attempt).is_ok(), "seed {seed}");
        seed += 1;
    }
    eprintln!("{seed} rounds");
}

fn mutate(mut bytes: Vec<u8>, pieces: &[&str], random: &mut SmallRng) -> Vec<u8> {
    for _ in 0..random.random_range(0..5) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..24));
        let (replaced, new) = match random.random_range(0..5) {
            0 => (start..end, Vec::new()),
            1 => (start..start, bytes[start..end].repeat(random.random_range(1..4))),
            2 => (start..end.min(start + 1), vec![random.random()]),
            3 => (start..end.min(start + 1), vec![random.random_range(b'0'..=b'9')]),
            _ => (start..start, pieces.choose(random).expect("pieces").as_bytes().to_vec()),
        };
        bytes.splice(replaced, new);
    }
    bytes
}

fn fix_body(random: &mut SmallRng) -> Vec<u8> {
    FIX_BODIES.choose(random).expect("bodies").replace('|', "\x01").into_bytes()
}

/// Something comes of every message, no more than it has bytes, and no two rows share a place.
fn check(output: &Output, message: &[u8]) {
    let results = output.rows.len() + output.rejects.len();
    assert!(results + output.unwanted.len() > 0 && results <= message.len());
    let rejected = output.rejects.iter().map(|reject| (reject.table, &reject.element));
    let places: HashSet<_> =
        output.rows.iter().map(|(table, _, path)| (Some(*table), path)).chain(rejected).collect();
    assert_eq!(places.len(), results);
}

#[test]
fn the_fix_framer_holds_little_and_finds_the_same_messages_however_the_bytes_arrive() {
    const LIMIT: usize = 200;
    let messages = |text: &[u8], step: usize| {
        let (mut framer, mut buffer, mut found) = (fix::Framer::new(LIMIT), Vec::new(), vec![Vec::new()]);
        for piece in text.chunks(step).chain([&[][..]]) {
            buffer.extend_from_slice(piece);
            let done = framer.frame(&buffer, piece.is_empty(), |frame, flaw| {
                assert!(flaw.is_some() || fix::flaw(&buffer[frame.range.clone()]).is_none());
                found.last_mut().unwrap().extend_from_slice(&buffer[frame.range]);
                found.extend(frame.ends_record.then(Vec::new));
            });
            buffer.drain(..done);
            assert!(buffer.len() <= LIMIT + 32);
        }
        found
    };
    rounds(|random| {
        let text =
            (0..4).flat_map(|_| mutate(sealed(&fix_body(random)), FIX_PIECES, random)).collect::<Vec<_>>();
        assert_eq!(messages(&text, random.random_range(1..100)), messages(&text, text.len().max(1)));
    });
}

#[test]
fn the_fix_decoder_accounts_for_every_message() {
    let mut run = Run::new(&fix_table(
        "each: [268, 268.*.453], columns: { s: { from: 55 }, p: { from: 270, type: decimal }, clock: { from: 273, type: time }, \
         day: { from: 272, type: date }, time: { from: $.52, type: timestamp }, data: { from: $.96, type: blob }, \
         first: { from: $.268.0.270 }, third: { expr: p * p / 3 } }",
    ));
    rounds(|random| {
        // Most are sealed after the damage, or they would all end at the checksum.
        let message = sealed(&mutate(fix_body(random), FIX_PIECES, random));
        let message = if random.random_ratio(1, 10) { mutate(message, FIX_PIECES, random) } else { message };
        check(&run.send(&message), &message);
    });
}

#[test]
fn the_json_decoder_accounts_for_every_message() {
    let mut run = Run::table(
        "each: [d.*.b, d.*.a.*], key: s, time: t, sequence: { first: U, last: u }, resets: { daily: '17:00', zone: America/New_York }, \
         columns: { s: { from: $.s }, t: { from: $.t, type: timestamp }, ms: { from: $.d.0.ms, type: timestamp, unit: ms }, \
         p: { from: '0', type: decimal }, n: { from: '1', type: bigint }, k: { from: $key }, q: { expr: round(p * n / p) } }",
    );
    rounds(|random| {
        let message = mutate(JSON.into(), JSON_PIECES, random);
        check(&run.send(&message), &message);
    });
}
