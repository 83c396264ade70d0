//! The spool under every kind of damage: it opens, gives back what is intact, and owns up to the rest.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use feedlog_feeds::Capture;
use feedlog_model::{Chunk, Context, MessageId};

use super::*;

/// Segments of about 500 bytes: four records each.
const LIMIT_BYTES: u64 = 4000;

fn open(folder: &Path) -> Spool {
    Spool::open(folder, "ticks", Quota::new(LIMIT_BYTES)).unwrap()
}

fn parcel(n: u64) -> Parcel {
    let context = Context { feed: "ticks".into(), host: "here".into(), leg: 1, ..Context::default() };
    let mut chunk = Chunk::new(Arc::new(context), n as i64);
    chunk.push(MessageId::minted(7, n), format!("message {n:03}").as_bytes());
    chunk.push(MessageId::session(1, 2, n), &record::MARKER);
    Parcel { ticket: Ticket(n), item: Item::Messages(chunk) }
}

/// Reads everything, checks that each parcel is exactly what was written, and returns their numbers.
fn drain(spool: &mut Spool) -> Vec<u64> {
    let show = |chunk: &Chunk| format!("{:?}", chunk.messages().collect::<Vec<_>>());
    std::iter::from_fn(|| spool.pop())
        .map(|(read, _)| {
            let Item::Messages(read) = read.item else { panic!("not messages") };
            let Item::Messages(written) = parcel(read.received_ns as u64).item else { unreachable!() };
            assert_eq!(show(&read), show(&written));
            read.received_ns as u64
        })
        .collect()
}

/// A folder with parcels 1 to 12, its segments in order, and the size of a record.
fn filled() -> (tempfile::TempDir, Vec<PathBuf>, usize) {
    let folder = tempfile::tempdir().unwrap();
    let mut spool = open(folder.path());
    (1..=12).for_each(|n| assert!(spool.push(&parcel(n)).is_ok()));
    let record_bytes = spool.size_bytes() as usize / 12;
    let mut segments: Vec<_> =
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    segments.sort();
    assert_eq!(segments.len(), 3);
    (folder, segments, record_bytes)
}

fn all_but(lost: std::ops::RangeInclusive<u64>) -> Vec<u64> {
    (1..=12).filter(|n| !lost.contains(n)).collect()
}

#[test]
fn a_restart_resumes_after_what_was_confirmed_and_an_empty_spool_takes_no_space() {
    let (folder, _, _) = filled();
    let mut spool = open(folder.path());
    let (fifth, cursor) = std::iter::from_fn(|| spool.pop()).nth(4).unwrap();
    assert_eq!(fifth.ticket, Ticket(0), "an earlier run's ticket must confirm nothing in this one");
    spool.confirm(cursor);
    spool.close().unwrap();

    let mut spool = open(folder.path());
    spool.push(&parcel(13)).unwrap();
    assert_eq!(drain(&mut spool), (6..=13).collect::<Vec<_>>());
    spool.confirm_all_read();
    spool.tidy();
    assert_eq!((spool.size_bytes(), spool.take_damages(), spool.whole_since_ns()), (0, 0, 0));
}

#[test]
fn a_segment_cut_at_any_byte_loses_only_what_was_cut() {
    let (folder, segments, record_bytes) = filled();
    let whole = fs::read(&segments[1]).unwrap();
    for length in 0..whole.len() {
        fs::write(&segments[1], &whole[..length]).unwrap();
        let mut spool = open(folder.path());
        assert_eq!(drain(&mut spool), all_but(5 + (length / record_bytes) as u64..=8), "cut at {length}");
        assert_eq!((spool.take_damages(), spool.whole_since_ns()), (1, 9), "cut at {length}");
    }
}

#[test]
fn a_flipped_bit_anywhere_loses_one_record_and_sets_it_aside() {
    let (folder, segments, record_bytes) = filled();
    let whole = fs::read(&segments[1]).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        fs::write(&segments[1], &flipped).unwrap();
        let (mut spool, index) = (open(folder.path()), at / record_bytes);
        let lost = 5 + index as u64;
        assert_eq!(drain(&mut spool), all_but(lost..=lost), "flipped byte {at}");
        assert_eq!((spool.take_damages(), spool.whole_since_ns()), (1, lost as i64 + 1));
        let aside = fs::read(folder.path().join(format!("damaged/2-{}", index * record_bytes))).unwrap();
        assert_eq!(aside, flipped[index * record_bytes..][..record_bytes]);
    }
}

#[test]
fn pages_that_were_never_synced_read_as_zeros() {
    let (folder, segments, record_bytes) = filled();
    let mut bytes = fs::read(&segments[2]).unwrap();
    bytes[record_bytes + 5..].fill(0);
    fs::write(&segments[2], bytes).unwrap();
    fs::write(folder.path().join("cursor"), [0; 44]).unwrap();
    let mut spool = open(folder.path());
    assert_eq!(drain(&mut spool), all_but(10..=12));
    assert_eq!(spool.take_damages(), 1);
    spool.confirm_all_read();
    spool.tidy();
    assert_eq!(spool.size_bytes(), 0);
}

#[test]
fn a_crash_while_deleting_repeats_nothing() {
    let (folder, segments, _) = filled();
    let first = fs::read(&segments[0]).unwrap();
    let mut spool = open(folder.path());
    let (_, cursor) = std::iter::from_fn(|| spool.pop()).nth(7).unwrap();
    spool.confirm(cursor);
    spool.close().unwrap();
    fs::write(&segments[0], first).unwrap();
    let mut spool = open(folder.path());
    assert_eq!((drain(&mut spool), spool.take_damages()), (all_but(1..=8), 0));
    assert!(!segments[0].exists());
}

#[test]
fn a_loss_is_remembered_across_a_restart() {
    let (folder, segments, _) = filled();
    fs::remove_file(&segments[1]).unwrap();
    let mut spool = open(folder.path());
    let (_, cursor) = std::iter::from_fn(|| spool.pop()).nth(5).unwrap();
    spool.confirm(cursor);
    spool.close().unwrap();
    assert_eq!(open(folder.path()).pop().unwrap().1.whole_since_ns, 9);
}

#[test]
fn a_full_spool_refuses_and_has_room_again_once_it_drains() {
    let folder = tempfile::tempdir().unwrap();
    let mut spool = open(folder.path());
    let taken = (1..).take_while(|&n| spool.push(&parcel(n)).is_ok()).count();
    assert!(matches!(spool.push(&parcel(99)), Err(SpoolError::Full { .. })));
    assert!(spool.size_bytes() <= LIMIT_BYTES);
    assert_eq!(drain(&mut spool).len(), taken);
    spool.confirm_all_read();
    spool.tidy();
    spool.push(&parcel(99)).unwrap();
    assert_eq!((drain(&mut spool), spool.take_damages()), (vec![99], 0));
}

#[test]
fn a_spool_that_gives_way_leaves_half_of_the_space_to_the_others() {
    let (folder, quota) = (tempfile::tempdir().unwrap(), Quota::new(LIMIT_BYTES));
    let fill = |feed: &str, quota| {
        let mut spool = Spool::open(&folder.path().join(feed), feed, quota).unwrap();
        while spool.push(&parcel(1)).is_ok() {}
        spool
    };
    let (patient, fleeting) = (fill("patient", quota.first_half()), fill("fleeting", quota));
    assert!(patient.size_bytes() <= LIMIT_BYTES / 2 && fleeting.size_bytes() >= patient.size_bytes());
    assert!(patient.size_bytes() + fleeting.size_bytes() <= LIMIT_BYTES);
}

#[test]
fn two_processes_never_share_a_spool() {
    let folder = tempfile::tempdir().unwrap();
    let _first = open(folder.path());
    assert!(matches!(Spool::open(folder.path(), "ticks", Quota::new(1)), Err(SpoolError::Locked)));
}

#[test]
fn version_1_stays_readable() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("00000000000000000001.spool"), include_bytes!("version-1.spool")).unwrap();
    let mut spool = open(folder.path());
    let capture = Capture { subflow: 2, leg: 1, from_ns: 3, to_ns: 4 };
    assert!(matches!(spool.pop().unwrap().0.item, Item::Captured(read) if read == capture));
    assert_eq!(drain(&mut spool), [5]);
}

#[test]
fn a_cursor_of_version_1_stays_readable() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cursor"), include_bytes!("version-1.cursor")).unwrap();
    let stored = Cursor { place: Place { segment: 2, offset: 3 }, number: 4, whole_since_ns: 5 };
    assert_eq!(Cursor::load(folder.path()), Some(stored));
}
