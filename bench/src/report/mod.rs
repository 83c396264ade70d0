//! Results as text, and as the generated parts of docs/performance.md.

mod chart;
mod tables;

use std::fs;

use anyhow::{Context, Result};

use crate::catalog;
use crate::figures::Results;
use crate::rig::source;

const DATA: &str = "docs/performance.json";
const CHART: &str = "docs/performance.svg";
const PAGE: &str = "docs/performance.md";

/// The processor's model, the cores that we may use, and the memory.
pub fn machine() -> Result<String> {
    let field = |file: &str, name: &str| -> Result<String> {
        let text = fs::read_to_string(file).context("the benchmark needs Linux")?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
        Ok(value.map_or("unknown", |(_, value)| value.trim()).to_owned())
    };
    let memory_kib: u64 = field("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
    let (cores, model) = (std::thread::available_parallelism()?, field("/proc/cpuinfo", "model name")?);
    Ok(format!("{cores} cores of {model}, {} GiB", memory_kib.div_ceil(1 << 20)))
}

/// Each part by its name: the machine, the goals, and a table for each group.
fn parts(results: &Results) -> Vec<(&str, String)> {
    let groups = results.outcomes.chunk_by(|a, b| a.group == b.group);
    let tables = groups.map(|group| (group[0].group.as_str(), tables::figures(group)));
    let machine = format!("Measured on {}.\n", results.machine);
    [("machine", machine)].into_iter().chain(tables).chain([("goals", tables::goals(results))]).collect()
}

pub fn text(results: &Results) -> String {
    parts(results).into_iter().map(|(_, part)| part).collect::<Vec<_>>().join("\n").trim_end().into()
}

/// Replaces what stands between each `<!-- NAME -->` and the next `<!-- end -->`.
fn fill(mut page: String, results: &Results) -> Result<String> {
    for (name, part) in parts(results) {
        let opening = format!("<!-- {name} -->\n");
        let start = page.find(&opening).with_context(|| format!("{PAGE} lacks {opening}"))? + opening.len();
        let length = page[start..].find("<!-- end -->").with_context(|| format!("{opening} has no end"))?;
        page.replace_range(start..start + length, &format!("{part}\n"));
    }
    Ok(page)
}

/// Scenarios that did not run keep their figures, unless those are another machine's.
pub fn publish(new: &Results) -> Result<()> {
    let mut all: Results = serde_json::from_slice(&fs::read(source(DATA))?).context(DATA)?;
    let kept = if all.machine == new.machine { all.outcomes } else { Vec::new() };
    let latest =
        |name: &str| new.outcomes.iter().chain(&kept).find(|outcome| outcome.scenario == name).cloned();
    all.outcomes = catalog::all().iter().filter_map(|scenario| latest(scenario.name)).collect();
    all.machine.clone_from(&new.machine);
    let outcomes = all.outcomes.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
    let machine = serde_json::to_string(&all.machine)?;
    // One scenario a line, so that a change shows which were run again.
    fs::write(
        source(DATA),
        format!("{{\"machine\":{machine},\"outcomes\":[\n{}\n]}}\n", outcomes.join(",\n")),
    )?;
    fs::write(source(CHART), chart::draw(&all))?;
    Ok(fs::write(source(PAGE), fill(fs::read_to_string(source(PAGE))?, &all)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_and_the_chart_show_the_published_figures() {
        let read = |path| fs::read_to_string(source(path)).unwrap();
        let results: Results = serde_json::from_str(&read(DATA)).unwrap();
        assert_eq!(fill(read(PAGE), &results).unwrap(), read(PAGE));
        assert_eq!(chart::draw(&results), read(CHART));
    }
}
