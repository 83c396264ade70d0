//! Markdown tables.

use std::collections::BTreeSet;

use crate::figures::{Measure, Outcome, Results, Spread};

fn table(head: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let lines = [head.join(" | "), vec!["---"; head.len()].join(" | ")].into_iter();
    lines.chain(rows.map(|row| row.join(" | "))).map(|line| format!("| {line} |\n")).collect()
}

/// Figures are rounded already, so this only shortens the large ones.
fn number(value: f64) -> String {
    match value {
        1e6.. => format!("{}M", value / 1e6),
        1e4.. => format!("{}k", value / 1e3),
        _ => value.to_string(),
    }
}

/// The median, with the range where speed is measured.
fn cell(measure: Measure, Spread { median, min, max }: Spread) -> String {
    match measure {
        Measure::MessagesPerSecond | Measure::Seconds | Measure::P99Ms if min < max => {
            format!("{} ({}–{})", number(median), number(min), number(max))
        }
        _ => number(median),
    }
}

/// A row for each contender of each scenario, and a column for each measure that any of them has.
pub fn figures(outcomes: &[Outcome]) -> String {
    let entries =
        || outcomes.iter().flat_map(|outcome| outcome.entries.iter().map(move |entry| (outcome, entry)));
    let measures: BTreeSet<Measure> =
        entries().flat_map(|(_, entry)| entry.figures.keys().copied()).collect();
    let head: Vec<_> =
        ["scenario", "what"].into_iter().chain(measures.iter().map(|one| one.heading())).collect();
    let rows = entries().map(|(outcome, entry)| {
        let cells = measures.iter().map(|one| entry.figures.get(one).map(|spread| cell(*one, *spread)));
        let names = [format!("`{}`", outcome.scenario), entry.name.clone()];
        names.into_iter().chain(cells.map(Option::unwrap_or_default)).collect()
    });
    table(&head, rows)
}

pub fn goals(results: &Results) -> String {
    let verdicts =
        results.outcomes.iter().flat_map(|outcome| outcome.goals.iter().map(move |goal| (outcome, goal)));
    let rows: Vec<_> = verdicts
        .map(|(outcome, goal)| {
            let (wanted, reached) = match &goal.against {
                Some(rival) => (format!("{}× {rival}", goal.wanted), format!("{}×", goal.reached)),
                None => (format!("under {}", goal.wanted), goal.reached.to_string()),
            };
            let met = if goal.met { "yes" } else { "**no**" };
            vec![
                format!("`{}`", outcome.scenario),
                goal.measure.heading().into(),
                wanted,
                reached,
                met.into(),
            ]
        })
        .collect();
    if rows.is_empty() {
        String::new()
    } else {
        table(&["scenario", "measure", "goal", "reached", "met"], rows.into_iter())
    }
}
