//! feedlog's lead over the best peer of each scenario, as an SVG bar chart.

use crate::figures::{Results, Role};

const WIDTH: f64 = 760.0;
const LABELS: f64 = 400.0;
const TOP: f64 = 56.0;
const ROW: f64 = 20.0;
/// The scale is logarithmic, from a half to this.
const LONGEST: f64 = 16.0;

fn x(lead: f64) -> f64 {
    let share = (lead.clamp(0.5, LONGEST) * 2.0).ln() / (LONGEST * 2.0).ln();
    (LABELS + share * (WIDTH - LABELS - 50.0)).round()
}

pub fn draw(results: &Results) -> String {
    let bars = results.outcomes.iter().flat_map(|outcome| {
        outcome.goals.iter().filter_map(move |goal| {
            let rival = outcome.entries.iter().find(|entry| Some(&entry.name) == goal.against.as_ref())?;
            let label = format!("{}: {}, {}", outcome.scenario, goal.measure.heading(), rival.name);
            (rival.role == Role::Peer).then_some((label, goal))
        })
    });
    let bars: Vec<_> = bars.collect();
    let bottom = TOP + ROW * bars.len() as f64;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" width="{WIDTH}" font-family="sans-serif" font-size="12">"#,
            bottom + 10.0
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="10" y="20" font-size="14">How many times better than the best peer. A black mark is the goal; orange misses it.</text>"#.into(),
    ];
    for tick in [0.5, 1.0, 2.0, 4.0, 8.0, LONGEST] {
        let (x, y) = (x(tick), TOP - 8.0);
        lines.push(format!(r#"<path d="M{x} {TOP}V{bottom}" stroke="lightgray"/>"#));
        lines.push(format!(r#"<text x="{x}" y="{y}" text-anchor="middle">{tick}×</text>"#));
    }
    for (row, (label, goal)) in bars.iter().enumerate() {
        let (top, colour) = (TOP + ROW * row as f64, if goal.met { "steelblue" } else { "darkorange" });
        let (even, end, mark, baseline) = (x(1.0), x(goal.reached), x(goal.wanted), top + 14.0);
        lines.extend([
            format!(r#"<text x="{}" y="{baseline}" text-anchor="end">{label}</text>"#, LABELS - 8.0),
            format!(r#"<path d="M{even} {}H{end}" stroke="{colour}" stroke-width="14"/>"#, top + ROW / 2.0),
            format!(r#"<path d="M{mark} {}v18" stroke="black" stroke-width="2"/>"#, top + 1.0),
            format!(r#"<text x="{}" y="{baseline}">{}×</text>"#, end.max(mark) + 6.0, goal.reached),
        ]);
    }
    lines.join("\n") + "\n</svg>\n"
}
