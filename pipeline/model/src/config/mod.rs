//! The pipeline file. [`Pipeline::parse`] checks everything that needs neither a server nor a table's types.

mod feed;
mod file;
mod fix;
mod network;
mod schedule;
mod security;
mod servers;
mod table;
mod units;
mod websocket;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use feed::*;
pub use file::*;
pub use fix::*;
pub use network::*;
pub use schedule::*;
pub use security::*;
pub use servers::*;
pub use table::*;
pub use units::*;
pub use websocket::*;

use crate::yaml::{Env, Mistakes, Node};
use crate::{Problem, Problems};

/// The longest name that both databases take for a keyspace or table.
const LONGEST_NAME: usize = 48;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// Prefix of topics and groups, and the default keyspace.
    #[serde(default = "default_name")]
    pub name: String,
    /// Where Kafka is.
    #[serde(default)]
    pub kafka: Kafka,
    /// Where ScyllaDB or Cassandra is.
    #[serde(default)]
    pub cql: Cql,
    /// Bounds that hold for the whole pipeline.
    #[serde(default)]
    pub limits: Limits,
    /// How a processor starts. `feedlog tune` changes these while it runs.
    #[serde(default)]
    pub processor: Processor,
    /// Where ingest keeps the messages of feeds that cannot wait, while Kafka is slow or down.
    #[serde(default)]
    pub spool: Spool,
    /// The sources of messages, by name. Each has a topic.
    #[serde(default)]
    pub feeds: IndexMap<String, Feed>,
    /// What the messages become, by name.
    #[serde(default)]
    pub tables: IndexMap<String, Table>,
    /// Where this was read from.
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    document: Node,
}

/// Finds mistakes that take more than this crate to see.
pub type Further<'a> = &'a dyn Fn(&Pipeline) -> Vec<Problem>;

fn default_name() -> String {
    "feedlog".into()
}

impl Pipeline {
    /// Reads `text`, with variables from the environment and files. `file` names it in errors and anchors its paths.
    pub fn parse(text: &str, file: impl AsRef<Path>) -> Result<Self, Problems> {
        Self::examine(text, file.as_ref(), &|_| Vec::new())
    }

    /// Like [`Self::parse`], with the mistakes that `further` finds in as much of the file as can be read.
    pub fn examine(text: &str, file: &Path, further: Further<'_>) -> Result<Self, Problems> {
        let folder = file.parent().unwrap_or(Path::new(""));
        let env = |name: &str| match name.strip_prefix("file:") {
            Some(path) => {
                Some(std::fs::read_to_string(folder.join(path)).ok()?.trim_end_matches(['\r', '\n']).into())
            }
            None => std::env::var(name).ok(),
        };
        Self::read(text, file, &env, further)
    }

    pub fn parse_with(text: &str, file: impl AsRef<Path>, env: Env<'_>) -> Result<Self, Problems> {
        Self::read(text, file.as_ref(), env, &|_| Vec::new())
    }

    fn read(text: &str, file: &Path, env: Env<'_>, further: Further<'_>) -> Result<Self, Problems> {
        let mut mistakes = Mistakes::default();
        let mut document = Node::parse(text, env, &mut mistakes)
            .map_err(|problem| locate(file, &Node::default(), vec![problem]))?;
        let Some(read) = document.read_mending::<Self>(&mut mistakes) else {
            return Err(locate(file, &document, mistakes.list));
        };
        let mut pipeline = Self { file: file.to_owned(), document, ..read };
        pipeline.feeds.values_mut().for_each(Feed::imply_format);
        pipeline.check().into_iter().chain(further(&pipeline)).for_each(|problem| mistakes.add(problem));
        if mistakes.list.is_empty() { Ok(pipeline) } else { Err(pipeline.problems(mistakes.list)) }
    }

    /// Gives mistakes found later their file and lines.
    pub fn problems(&self, list: Vec<Problem>) -> Problems {
        locate(&self.file, &self.document, list)
    }

    /// A path from the file, made relative to the file's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    /// Uses other servers. What the file says about its own, credentials included, is not sent to them.
    pub fn point_at(&mut self, brokers: Option<&str>, nodes: Option<&str>) {
        if let Some(brokers) = brokers {
            self.kafka = Kafka { brokers: vec![brokers.to_owned()], ..Kafka::default() };
        }
        if let Some(nodes) = nodes {
            self.cql =
                Cql { nodes: vec![nodes.to_owned()], keyspace: self.cql.keyspace.take(), ..Cql::default() };
        }
    }

    /// Whether a feed's events may arrive over two connections at once, under different message ids.
    pub fn has_copies(&self, name: &str) -> bool {
        let feed = &self.feeds[name];
        let on_gap = self.tables.values().any(|table| table.on_gap.is_some() && table.reads(name));
        let overlaps = |websocket: &WebSocket| !websocket.resends() && (on_gap || websocket.renew.is_some());
        feed.legs > 1 || feed.websocket.as_ref().is_some_and(overlaps)
    }

    /// Whether two files say the same under these keys, wherever on the page they say it.
    pub fn agrees_with(&self, other: &Self, place: &[&str]) -> bool {
        self.document.find(place) == other.document.find(place)
    }

    pub fn keyspace(&self) -> String {
        self.cql.keyspace.clone().unwrap_or_else(|| self.name.replace('-', "_"))
    }

    fn check(&self) -> Vec<Problem> {
        let mut problems = [self.kafka.check(), self.cql.check()].concat();
        let mut name = |place: &[&str], name: &str| problems.extend(check_name(place, name));
        name(&["name"], &self.name);
        self.cql.keyspace.iter().for_each(|keyspace| name(&["cql", "keyspace"], keyspace));
        self.feeds.keys().for_each(|feed| name(&["feeds", feed], feed));
        self.tables.keys().for_each(|table| name(&["tables", table], table));
        if self.feeds.is_empty() {
            problems.push(Problem::new(["feeds"], "a pipeline needs at least one feed"));
        }
        if self.limits.message > Size::mib(64) {
            problems.push(Problem::new(["limits", "message"], "a message may be 64MiB at most"));
        }
        for (key, range) in self.processor.out_of_range() {
            problems.push(Problem::new(["processor", key], format!("`{key}` takes {range}")));
        }
        problems.extend(self.processor.check_pool().err().map(|why| Problem::new(["processor"], why)));
        for (name, feed) in &self.feeds {
            feed.check(name, &mut problems);
        }
        for (name, table) in self.tables.iter().filter(|(_, table)| table.on_gap.is_some()) {
            let live = self.feeds.iter().any(|(name, feed)| feed.websocket.is_some() && table.reads(name));
            if !live || table.sequence.is_none() {
                let message = "`on_gap` needs a `sequence` and a `websocket` feed";
                problems.push(Problem::new(["tables", name, "on_gap"], message));
            }
        }
        problems
    }
}

/// Names become parts of topics, where a dot separates them, and names of keyspaces and tables.
fn check_name(place: &[&str], name: &str) -> Option<Problem> {
    let fits = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    let rule = format!("a letter and then letters, digits, `_` or `-`, {LONGEST_NAME} at most");
    (!fits).then(|| Problem::new(place, format!("`{name}` cannot be a name: use {rule}")))
}

fn locate(file: &Path, document: &Node, mut list: Vec<Problem>) -> Problems {
    for problem in &mut list {
        problem.line.get_or_insert_with(|| document.line_of(&problem.place));
    }
    list.sort_by_key(|problem| problem.line);
    Problems { file: file.display().to_string(), list }
}
