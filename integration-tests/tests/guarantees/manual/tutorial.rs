//! Follows docs/tutorial.md: saves its files, runs its `console` blocks, and compares what they print.
//!
//! The shared servers stand in for the reader's sandbox. The pipeline's name and the exchange's port are the
//! test's own. In the output that the page shows, `…` stands for anything.

use std::fs;

use feedlog_integration_tests::{Output, Pipeline, Program, free_address, until};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};
use wildmatch::WildMatchPattern;

struct Reader {
    pipeline: Pipeline,
    /// What was started with `&`, as the shell numbers it.
    jobs: Vec<Option<Program>>,
}

impl Reader {
    async fn type_in(&mut self, line: &str, shown: &str) {
        eprintln!("$ {line}");
        match line.split(' ').collect::<Vec<_>>()[..] {
            [ref words @ .., "&"] => self.jobs.push(Some(self.start(words))),
            ["kill", "-9", job] => self.job(job).kill(),
            ["kill", ref jobs @ ..] => {
                for job in jobs {
                    self.job(job).terminate().await.success();
                }
            }
            ["sleep", seconds] => {
                tokio::time::sleep(std::time::Duration::from_secs(seconds.parse().unwrap())).await
            }
            ["cat", file] => {
                let text = fs::read_to_string(self.pipeline.dir().join(file)).unwrap();
                assert!(fits(shown, &text), "{text}");
            }
            [ref words @ .., ">", file] => {
                let printed = self.start(words).finish().await.success();
                fs::write(self.pipeline.dir().join(file), printed).unwrap();
            }
            ref words => {
                // A reader is slower than this test, so what depends on the services may take a few tries.
                until(&format!("`{line}` prints\n{shown}"), async || {
                    let Output { stdout, stderr, .. } = self.start(words).finish().await;
                    let is_shown = !stderr.contains("error:") && fits(shown, &(stdout.clone() + &stderr));
                    assert!(is_shown || !self.jobs.is_empty(), "{stdout}{stderr}");
                    eprint!("{stdout}{stderr}");
                    is_shown
                })
                .await;
            }
        }
    }

    fn start(&self, words: &[&str]) -> Program {
        let (mut command, servers) = (self.pipeline.command(words[0]), &self.pipeline.servers);
        Program::spawn(
            command.args(&words[1..]).env("KAFKA_BROKERS", &servers.kafka).env("CQL_NODES", &servers.cql),
        )
    }

    fn job(&mut self, number: &str) -> Program {
        self.jobs[number.trim_start_matches('%').parse::<usize>().unwrap() - 1].take().unwrap()
    }
}

/// The widths of columns do not count.
fn fits(shown: &str, printed: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    WildMatchPattern::<'…', '\0'>::new(&words(shown)).matches(&words(printed))
}

#[tokio::test]
async fn the_tutorial_prints_what_it_shows() {
    let mut reader = Reader { pipeline: Pipeline::new("").await, jobs: Vec::new() };
    let dir = reader.pipeline.dir().to_owned();
    fs::remove_file(dir.join("feedlog.yaml")).unwrap();
    let (exchange, own_name) = (free_address(), format!("name: {}", reader.pipeline.name));
    let page = fs::read_to_string(super::in_repository("docs/tutorial.md")).unwrap();
    let page = page.replace("127.0.0.1:9001", &exchange).replace("name: tutorial", &own_name);
    let page = page
        .replace("feedlog simulate ", &format!("feedlog simulate --listen {exchange} --rest 127.0.0.1:0 "));

    let mut events = TextMergeStream::new(Parser::new(&page));
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) = event else { continue };
        let Some(Event::Text(text)) = events.next() else { panic!("an empty block") };
        match &*kind {
            "json" => fs::write(dir.join("trades.jsonl"), &*text).unwrap(),
            "yaml" => fs::write(dir.join("feedlog.yaml"), &*text).unwrap(),
            "console" => {
                for step in format!("\n{text}\n").split("\n$ ").skip(1) {
                    let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
                    reader.type_in(line, shown).await;
                }
            }
            _ => assert!(text.contains("feedlog sandbox") || text.starts_with("export"), "not run: {text}"),
        }
    }
    assert!(!reader.jobs.is_empty() && reader.jobs.iter().all(Option::is_none), "it stops what it starts");
}
