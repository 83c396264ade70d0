//! A status as lines for a terminal, for `status` and `top`. No line holds a control character.

use feedlog_model::config::Size;

use super::status::{FeedStatus, InstanceStatus, TableStatus};
use super::{Point, Status};
use crate::screen::{harmless, table};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const NOTHING: &str = "-";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Bad,
}

pub type Line = (Tone, String);

/// Whether all is well, and if not, why.
pub fn verdict(status: &Status) -> Vec<Line> {
    let Status { pipeline, troubles, .. } = status;
    match troubles.as_slice() {
        [] => vec![(Tone::Good, format!("{pipeline}: running"))],
        _ => {
            troubles.iter().map(|trouble| (Tone::Bad, harmless(&format!("{pipeline}: {trouble}")))).collect()
        }
    }
}

/// The last `width` seconds of throughput and latency.
pub fn charts(history: &[Point], width: usize) -> Vec<Line> {
    let recent = &history[history.len().saturating_sub(width)..];
    let chart = |name: &str, figure: fn(&Point) -> Option<f64>, spell: fn(f64) -> String| {
        let top = recent.iter().filter_map(figure).fold(f64::MIN_POSITIVE, f64::max);
        let bar = |point| figure(point).map_or(' ', |value| BARS[(value / top * 7.0).round() as usize % 8]);
        let now = recent.last().and_then(figure).map_or(NOTHING.into(), spell);
        (Tone::Plain, format!("{name:12}{now:>8}  {}", recent.iter().map(bar).collect::<String>()))
    };
    vec![
        chart("received/s", |point| point.received_per_second, amount),
        chart("stored/s", |point| point.stored_per_second, amount),
        chart("latency p99", |point| Some(point.latency?.p99_seconds), seconds),
    ]
}

/// The feeds, tables and instances.
pub fn tables(status: &Status) -> Vec<Line> {
    let (feeds, instances) = (status.feeds.iter(), status.instances.iter());
    let capture = ["feed", "kind", "received", "per s", "last message", "reconnections", "spool"];
    let storing = ["feed", "consumed/s", "lag", "behind", "p50", "p99", "dead letters", "lag by partition"];
    let pool =
        ["processor", "partitions", "workers", "largest", "active", "completed", "total", "queue", "largest"];
    let all = [
        (&capture[..], feeds.clone().map(capture_row).collect::<Vec<_>>()),
        (&storing[..], feeds.filter(|feed| !feed.partitions.is_empty()).map(storing_row).collect()),
        (&["table", "stored", "per s", "open gaps"][..], status.tables.iter().map(table_row).collect()),
        (
            &["instance", "pid", "state", "up", "messages/s"][..],
            instances.clone().map(instance_row).collect(),
        ),
        (&pool[..], instances.filter_map(pool_row).collect()),
    ];
    let mut lines = Vec::new();
    for (header, rows) in all.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        lines.push((Tone::Plain, String::new()));
        let tones = [Tone::Heading].into_iter().chain(std::iter::repeat(Tone::Plain));
        lines.extend(tones.zip(table(header, rows).lines().map(str::to_owned)));
    }
    lines
}

fn capture_row(
    FeedStatus { name, kind, flow, silent_seconds, capture_paused, .. }: &FeedStatus,
) -> Vec<String> {
    vec![
        name.clone(),
        (*kind).into(),
        flow.received.to_string(),
        if *capture_paused { "paused".into() } else { amount(flow.received_per_second) },
        // Reports are a second apart, so nothing finer is known.
        silent_seconds
            .map_or(NOTHING.into(), |age| if age < 3.0 { "now".into() } else { seconds(age) + " ago" }),
        flow.reconnections.to_string(),
        bytes(flow.spool_bytes),
    ]
}

fn storing_row(FeedStatus { name, flow, processing_paused, partitions, .. }: &FeedStatus) -> Vec<String> {
    let lags: Vec<_> = partitions.iter().map(|partition| amount(partition.lag_messages as f64)).collect();
    vec![
        name.clone(),
        if *processing_paused { "paused".into() } else { amount(flow.consumed_per_second) },
        flow.lag_messages.to_string(),
        seconds(flow.lag_seconds),
        flow.latency.map_or(NOTHING.into(), |latency| seconds(latency.p50_seconds)),
        flow.latency.map_or(NOTHING.into(), |latency| seconds(latency.p99_seconds)),
        flow.dead_letters.to_string(),
        lags.join(" "),
    ]
}

fn table_row(TableStatus { name, stored, stored_per_second, open_gaps, .. }: &TableStatus) -> Vec<String> {
    let gaps = open_gaps.map_or(NOTHING.into(), |gaps| gaps.to_string());
    vec![name.clone(), stored.to_string(), amount(*stored_per_second), gaps]
}

fn instance_row(instance: &InstanceStatus) -> Vec<String> {
    let (state, rate) = match (instance.silent, instance.troubles.is_empty()) {
        (true, _) => ("silent", NOTHING.into()),
        (false, true) => ("ready", amount(instance.messages_per_second)),
        (false, false) => ("not ready", amount(instance.messages_per_second)),
    };
    vec![
        instance.name.clone(),
        instance.pid.to_string(),
        state.into(),
        seconds(instance.uptime_seconds as f64),
        rate,
    ]
}

fn pool_row(instance: &InstanceStatus) -> Option<Vec<String>> {
    let pool = instance.pool.as_ref().filter(|_| !instance.silent)?;
    let counts = [
        pool.partitions,
        pool.workers,
        pool.largest_workers,
        pool.active_tasks,
        pool.completed_tasks,
        pool.total_tasks,
    ];
    let queue = [
        format!("{} of {}", bytes(pool.queue_bytes), bytes(pool.queue_capacity_bytes)),
        bytes(pool.largest_queue_bytes),
    ];
    Some(
        [instance.name.clone()]
            .into_iter()
            .chain(counts.map(|count| count.to_string()))
            .chain(queue)
            .collect(),
    )
}

fn bytes(count: u64) -> String {
    Size(count as usize).to_string()
}

fn amount(value: f64) -> String {
    match value {
        1e6.. => format!("{:.2}M", value / 1e6),
        1e4.. => format!("{:.1}k", value / 1e3),
        ..10.0 if value.fract() != 0.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

fn seconds(value: f64) -> String {
    match value {
        172_800.0.. => format!("{:.1} d", value / 86_400.0),
        7200.0.. => format!("{:.1} h", value / 3600.0),
        120.0.. => format!("{:.0} min", value / 60.0),
        10.0.. => format!("{value:.0} s"),
        1.0.. => format!("{value:.1} s"),
        _ => format!("{:.0} ms", value * 1000.0),
    }
}
