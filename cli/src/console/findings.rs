//! What is missing and what was rejected, from the code behind `verify` and `dlq`. Both answers are bounded.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use feedlog_processor::dlq::{DeadLetters, Letter};
use feedlog_processor::verify::{Time, Verify};
use feedlog_transform::Steps;
use serde_json::json;

use super::Console;
use super::cached::Cached;
use super::reply::{Failure, Reply};

/// A healthy processor passes the log's end well within this.
const WAIT: Duration = Duration::from_secs(3);
const MOST_FINDINGS: usize = 500;
const MOST_LETTERS: usize = 30;
const EXCERPT_BYTES: usize = 2000;

#[derive(Default)]
pub struct Findings {
    completeness: Cached,
    dead_letters: Cached,
}

pub async fn completeness(State(console): State<Arc<Console>>) -> Result<Reply, Failure> {
    let work = async {
        let (verify, checked) = (Verify { wait: WAIT, ..Verify::default() }, Time(feedlog_model::now_ns()));
        let mut report = verify.run(console.kafka.pipeline(), &Steps::default(), &|_, _, _| {}).await?;
        let left_out = keep_latest(&mut report.gaps, |gap| (!gap.accepted, gap.to))
            + keep_latest(&mut report.unknown, |gap| (!gap.accepted, gap.to))
            + keep_latest(&mut report.blind, |blind| (!blind.accepted, blind.to))
            + keep_latest(&mut report.skipped, |skipped| (!skipped.accepted, skipped.to));
        report.cleared.clear();
        Reply::of(&json!({ "checked": checked, "left_out": left_out, "report": report }))
    };
    console.findings.completeness.get(work).await
}

/// Keeps the findings that rank highest, and returns how many others there were.
fn keep_latest<T, R: Ord>(findings: &mut Vec<T>, rank: impl Fn(&T) -> R) -> usize {
    findings.sort_by_key(rank);
    findings.drain(..findings.len().saturating_sub(MOST_FINDINGS)).count()
}

pub async fn dead_letters(State(console): State<Arc<Console>>) -> Result<Reply, Failure> {
    let work = async {
        let mut waiting = DeadLetters::read(&console.kafka).await?;
        let (count, mut kinds) = (waiting.letters.len(), BTreeMap::<String, u64>::new());
        waiting.letters.iter().for_each(|letter| *kinds.entry(letter.note.kind.clone()).or_default() += 1);
        let (newest, mut messages) =
            (waiting.letters[count.saturating_sub(MOST_LETTERS)..].to_vec(), BTreeMap::new());
        let keep = |letter: &Letter, message: &[u8]| {
            let excerpt = String::from_utf8_lossy(&message[..message.len().min(EXCERPT_BYTES)]).into_owned();
            messages.insert(letter.id.clone(), (excerpt, message.len()));
            Ok::<_, Failure>(())
        };
        waiting.each_message(&newest, keep).await?;
        let newest = newest.iter().rev().map(|Letter { id, note, .. }| {
            let (message, size_bytes) = messages.remove(id).unwrap_or_default();
            json!({
                "id": id, "received": Time(note.received_ns), "feed": note.feed, "table": note.table,
                "column": note.column, "kind": note.kind, "reason": note.reason,
                "message": message, "size_bytes": size_bytes,
            })
        });
        Reply::of(&json!({ "count": count, "kinds": kinds, "newest": newest.collect::<Vec<_>>() }))
    };
    console.findings.dead_letters.get(work).await
}
