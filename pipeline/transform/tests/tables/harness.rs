//! Runs messages through a pipeline, and keeps what comes out as text.

use std::path::PathBuf;
use std::sync::Arc;

use feedlog_model::{Context, Message, MessageId, Pipeline};
use feedlog_transform::{Covered, Plan, Reject, Sink, Steps, Transformer, Unwanted, Value, element};

/// 2023-11-14T22:13:20.000000001Z.
pub const RECEIVED_NS: i64 = 1_700_000_000_000_000_001;

#[derive(Debug, Default)]
pub struct Output {
    pub rows: Vec<(usize, Vec<Value<'static>>, Vec<u8>)>,
    pub rejects: Vec<Reject>,
    pub unwanted: Vec<Unwanted>,
    /// Each as `key@epoch first..last`.
    pub covered: Vec<String>,
}

impl Sink for Output {
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        self.rows.push((table, values.iter().cloned().map(Value::into_owned).collect(), element.to_vec()));
    }

    fn reject(&mut self, reject: Reject) {
        self.rejects.push(reject);
    }

    fn unwanted(&mut self, why: Unwanted) {
        self.unwanted.push(why);
    }

    fn covered(&mut self, it: Covered<'_>) {
        self.covered.push(format!("{}@{} {}..{}", line(it.key), it.epoch, it.first, it.last));
    }
}

impl Output {
    pub fn lines(&self) -> Vec<String> {
        self.rows.iter().map(|(_, values, _)| line(values)).collect()
    }

    pub fn paths(&self) -> Vec<String> {
        self.rows.iter().map(|(.., path)| element::describe(path)).collect()
    }

    /// The one row or rejection, the latter as `reason: detail`.
    pub fn only(&self) -> String {
        match (self.lines().as_slice(), self.rejects.as_slice()) {
            ([row], []) => row.clone(),
            ([], [reject]) => format!("{}: {}", reject.reason, reject.detail),
            _ => panic!("expected one row or one rejection: {self:?}"),
        }
    }
}

fn line(values: &[Value<'_>]) -> String {
    let text = |value: &Value<'_>| if value.is_null() { "null".to_owned() } else { value.to_string() };
    values.iter().map(text).collect::<Vec<_>>().join(",")
}

pub fn pipeline(yaml: &str) -> Pipeline {
    Pipeline::parse(yaml, "test.yaml").unwrap_or_else(|problems| panic!("{problems}"))
}

/// A pipeline with a JSON feed `f` and a table `t` that has these settings too.
pub fn one_table(settings: &str) -> String {
    format!("feeds: {{ f: {{}} }}\ntables: {{ t: {{ feed: f, {settings} }} }}")
}

/// The mistakes in a pipeline, as the user reads them.
pub fn mistakes(yaml: &str) -> String {
    let pipeline = pipeline(yaml);
    Plan::compile(&pipeline, &Steps::new()).expect_err(yaml).to_string()
}

pub struct Run {
    pub transformer: Transformer,
    pub context: Context,
    pub id: MessageId,
}

impl Run {
    pub fn new(yaml: &str) -> Self {
        Self::with_steps(yaml, &Steps::new())
    }

    pub fn table(settings: &str) -> Self {
        Self::new(&one_table(settings))
    }

    pub fn with_steps(yaml: &str, steps: &Steps) -> Self {
        let pipeline = pipeline(yaml);
        Self::of(Plan::compile(&pipeline, steps).unwrap_or_else(|problems| panic!("{problems}")))
    }

    pub fn of(plan: Plan) -> Self {
        let (feed, host, source) = ("f".into(), "box".into(), "data/MSFT_2012-06-21.csv".into());
        let context = Context { feed, host, source, ..Context::default() };
        Self {
            transformer: Transformer::new(Arc::new(plan)).expect("steps start"),
            context,
            id: MessageId::minted(1, 2),
        }
    }

    pub fn send(&mut self, message: impl AsRef<[u8]>) -> Output {
        self.send_all([message])
    }

    pub fn send_all(&mut self, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Output {
        let mut output = Output::default();
        for bytes in messages {
            let message = Message {
                bytes: bytes.as_ref(),
                id: self.id,
                received_ns: RECEIVED_NS,
                context: &self.context,
            };
            self.transformer.apply(&message, &mut output);
        }
        output
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.transformer.plan().tables()[0].columns.iter().map(|column| column.name.as_str()).collect()
    }
}

/// A recorded sample, or `None`, with a note, where the samples are not at hand.
pub fn sample(name: &str) -> Option<Vec<u8>> {
    let Some(folder) = std::env::var_os("FEEDLOG_SAMPLES") else {
        eprintln!("skipped: FEEDLOG_SAMPLES is not set");
        return None;
    };
    Some(std::fs::read(PathBuf::from(folder).join(name)).expect(name))
}

/// Checks each `(input, expected)`. An expected rejection is its reason, a colon, and words that it holds.
#[track_caller]
pub fn check(cases: &[(&str, &str)], mut outcome: impl FnMut(&str) -> String) {
    let wrong = |(input, expected): &(&str, &str)| {
        let actual = outcome(input);
        let rejects =
            |(reason, words)| actual.starts_with(&format!("{reason}: ")) && actual.contains::<&str>(words);
        let fits = actual == *expected || expected.split_once(": ").is_some_and(rejects);
        (!fits).then(|| format!("{input}\n  expected {expected}\n  actual   {actual}"))
    };
    let wrong: Vec<String> = cases.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, cases: 1000, failure_persistence: None, ..Default::default() }
}
