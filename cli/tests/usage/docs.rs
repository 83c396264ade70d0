//! The manual's pipeline files load, its links lead somewhere, and its examples are run.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TextMergeStream};

use crate::{Folder, Outcome, repository};

fn find(patterns: &[&str]) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(repository().to_str().unwrap());
    let found = patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}")).unwrap());
    found.map(Result::unwrap).collect()
}

#[derive(Default)]
struct Page {
    pipelines: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn all() -> impl Iterator<Item = (PathBuf, Self)> {
        find(&["*.md", "docs/**/*.md"]).into_iter().map(|path| (path.clone(), Self::read(&path)))
    }

    fn read(path: &Path) -> Self {
        let (text, mut page) = (fs::read_to_string(path).unwrap(), Self::default());
        let mut events = TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES));
        while let Some(event) = events.next() {
            let inner = events.by_ref().take_while(|event| !matches!(event, Event::End(_)));
            let inner = inner.filter_map(|event| match event {
                Event::Text(text) | Event::Code(text) => Some(text.into_string()),
                _ => None,
            });
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if &*kind == "yaml" => {
                    page.pipelines.push(inner.collect());
                }
                Event::Start(Tag::Heading { .. }) => page.anchors.push(anchor(&inner.collect::<String>())),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                _ => {}
            }
        }
        page
    }
}

/// As GitHub spells it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

/// Checks a pipeline file, with a stand-in for each variable and file that it cannot do without.
fn mistakes(pipeline: &str) -> Option<String> {
    let folder = Folder::with(&[]);
    let mut command = folder.command("check");
    let mut text = pipeline.to_owned();
    for (name, _) in pipeline.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
        if name.starts_with("file:") {
            text = text.replace(&format!("${{{name}}}"), STAND_IN);
        } else if !name.contains(":-") {
            command.env(name, STAND_IN);
        }
    }
    folder.write("feedlog.yaml", text);
    let Outcome { code, out, log } = Outcome::of(&mut command);
    (code != 0).then(|| out + &log)
}

const STAND_IN: &str = "0123456789abcdef";

#[test]
fn every_pipeline_file_in_the_manual_has_no_mistakes() {
    let (mut count, mut wrong) = (0, Vec::new());
    for (path, page) in Page::all() {
        for pipeline in &page.pipelines {
            count += 1;
            wrong.extend(mistakes(pipeline).map(|why| format!("{}:\n{pipeline}{why}", path.display())));
        }
    }
    assert!(wrong.is_empty(), "fence as `yml` what is not a whole pipeline file\n\n{}", wrong.join("\n"));
    assert!(count >= 10, "only {count} pipeline files were found");
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for (path, page) in Page::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            count += 1;
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_heading = || Page::read(&target).anchors.iter().any(|known| known == heading);
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
    assert!(count >= 30, "only {count} links were found");
}

/// Each example, the file with the test that runs it, and that test.
const RUN_BY: [(&str, &str, &str); 8] = [
    ("cli/examples/ledger", "own_code.rs", "a_step_and_a_source_run_unchanged_with_and_without_servers"),
    ("docs/tutorial.md", "manual/tutorial.rs", "the_tutorial_prints_what_it_shows"),
    ("examples/credit", "run.rs", "the_credit_example"),
    ("examples/demo", "dev.rs", "the_demo_stores_every_tick"),
    ("examples/heartbeat", "fetching.rs", "the_beacon_examples_run"),
    ("examples/random-beacon", "fetching.rs", "the_beacon_examples_run"),
    ("examples/sum", "run.rs", "the_sum_example"),
    ("pipeline/job/examples/sum.rs", "manual/mod.rs", "the_embedded_sum_example"),
];

#[test]
fn every_example_has_a_test_that_runs_it() {
    let mut examples = find(&["docs/tutorial.md", "examples/*", "*/examples/*", "pipeline/*/examples/*"]);
    examples.retain(|path| !path.starts_with(repository().join("target")));
    examples.sort();
    assert_eq!(examples, RUN_BY.map(|(example, ..)| repository().join(example)), "test it, and list it here");
    for (example, file, test) in RUN_BY {
        let files = find(&[&format!("cli/tests/{file}"), &format!("integration-tests/tests/*/{file}")]);
        let has_test = |path: &PathBuf| fs::read_to_string(path).unwrap().contains(&format!("fn {test}"));
        assert!(files.iter().any(has_test), "{file} no longer has the test of {example}");
    }
}
