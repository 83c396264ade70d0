//! A pipeline's tables, checked and compiled: for each feed, what to decode and how rows are made.
//!
//! Whatever can be known to be wrong without a message is found here, with its place in the file.

mod declare;
mod fields;
mod input;
mod keys;
mod mapping;
mod resets;
mod table;

use std::collections::HashMap;

use feedlog_model::config::Format;
use feedlog_model::problem::suggest;
use feedlog_model::{Pipeline, Problem, Problems};

pub(crate) use fields::{Envelope, Source};
pub(crate) use input::{Input, Pattern, Walk};
pub(crate) use mapping::Mapping;
pub(crate) use resets::Epochs;

use crate::decode::csv::Wanted;
use crate::decode::shape::Shape;
use crate::step::SetUp;
use crate::{Steps, TableSchema};

/// For each CSV feed, the names of its files' columns, in the order in which `rest: keep` writes them.
pub type RestColumns = HashMap<String, Vec<String>>;

/// Shared by all workers.
pub struct Plan {
    schemas: Vec<TableSchema>,
    /// One for each schema.
    pub(crate) tables: Vec<TablePlan>,
    pub(crate) routes: Vec<Route>,
}

pub(crate) struct TablePlan {
    pub epochs: Epochs,
    /// The name of the table's step, and how to set it up.
    pub step: Option<(String, SetUp)>,
    /// Completes a row that a step emits to this table.
    pub emitted: Mapping,
}

/// How to treat one feed's messages, or the backfill replies for one table.
pub(crate) struct Route {
    pub feed: String,
    pub backfill_of: Option<usize>,
    pub format: Format,
    pub ignore: Vec<Pattern>,
    pub shape: Shape,
    pub csv: Vec<Wanted>,
    pub keeps_rest: bool,
    pub inputs: Vec<Input>,
    pub has_steps: bool,
}

impl Plan {
    /// `rest: keep` adds no column here, since only a job knows its files' columns beforehand.
    pub fn compile(pipeline: &Pipeline, steps: &Steps) -> Result<Self, Problems> {
        Self::compile_with_rest(pipeline, steps, &RestColumns::new())
    }

    pub fn compile_with_rest(
        pipeline: &Pipeline,
        steps: &Steps,
        rest: &RestColumns,
    ) -> Result<Self, Problems> {
        Self::build(pipeline, Some(steps), rest)
    }

    /// Checks the tables and describes them, for a program that does not have their steps.
    pub fn schemas(pipeline: &Pipeline) -> Result<Vec<TableSchema>, Problems> {
        Self::build(pipeline, None, &RestColumns::new()).map(|plan| plan.schemas)
    }

    /// In the order of the pipeline file.
    #[inline]
    pub fn tables(&self) -> &[TableSchema] {
        &self.schemas
    }

    /// The position of the table with this name.
    pub fn table(&self, name: &str) -> Option<usize> {
        self.schemas.iter().position(|schema| schema.name == name)
    }

    /// Whether a row can depend on its message's id. If not, a job need not work the ids out.
    pub fn reads_ids(&self) -> bool {
        let is_id = |source: &Source| matches!(source, Source::Envelope(Envelope::Id));
        let reads = |input: &Input| {
            let mut columns = input.walks.iter().flat_map(|walk| &walk.mapping.columns);
            input.conditions.iter().any(|(source, _)| is_id(source))
                || columns.any(|column| is_id(&column.source))
        };
        self.routes.iter().any(|route| route.has_steps || route.inputs.iter().any(reads))
    }

    fn build(pipeline: &Pipeline, steps: Option<&Steps>, rest: &RestColumns) -> Result<Self, Problems> {
        let mut plan = Self { schemas: Vec::new(), tables: Vec::new(), routes: Vec::new() };
        for (name, feed) in &pipeline.feeds {
            let ignore = feed.ignore.iter().map(|pattern| Pattern::new(pattern)).collect();
            plan.routes.push(Route { ignore, ..Route::new(name, feed.format) });
        }
        let mut problems = Mistakes::default();
        for (position, (name, config)) in pipeline.tables.iter().enumerate() {
            let place = Place(vec!["tables".into(), name.clone()]);
            let step = config.step.as_ref().zip(steps).and_then(|(step, steps)| {
                let set_up = steps.0.get(step).cloned().ok_or_else(|| unknown_step(step, steps));
                Some((step.clone(), problems.check(&place.at("step"), set_up)?))
            });
            let table = table::Compiler { pipeline, position, name, config, place, rest };
            if let Some((schema, epochs, emitted)) = table.compile(&mut plan.routes, &mut problems) {
                plan.schemas.push(schema);
                plan.tables.push(TablePlan { epochs, step, emitted });
            }
        }
        if problems.list.is_empty() { Ok(plan) } else { Err(pipeline.problems(problems.list)) }
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan").field("tables", &self.schemas).finish_non_exhaustive()
    }
}

impl Route {
    fn new(feed: &str, format: Format) -> Self {
        Self {
            feed: feed.to_owned(),
            backfill_of: None,
            format,
            ignore: Vec::new(),
            shape: Shape::default(),
            csv: Vec::new(),
            keeps_rest: false,
            inputs: Vec::new(),
            has_steps: false,
        }
    }
}

fn unknown_step(step: &str, steps: &Steps) -> String {
    let mut known: Vec<&str> = steps.0.keys().map(String::as_str).collect();
    known.sort_unstable();
    let help = match known.len() {
        0 => "steps are Rust code, so run this pipeline with the program that registers it".to_owned(),
        _ => suggest(step, known),
    };
    format!("this program has no step `{step}`; {help}")
}

/// The keys that lead to a setting in the pipeline file.
#[derive(Debug, Clone)]
struct Place(Vec<String>);

impl Place {
    fn at(&self, key: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }
}

/// The mistakes so far. A column is compiled once per input, and its mistake is listed once.
#[derive(Default)]
struct Mistakes {
    list: Vec<Problem>,
    /// Repeats included, so that a caller can tell whether a piece of work found any.
    count: usize,
}

impl Mistakes {
    fn add(&mut self, place: &Place, message: impl Into<String>) {
        let problem = Problem::new(&place.0, message);
        self.count += 1;
        if !self.list.contains(&problem) {
            self.list.push(problem);
        }
    }

    fn require(&mut self, holds: bool, place: &Place, message: &str) {
        if !holds {
            self.add(place, message);
        }
    }

    fn check<T>(&mut self, place: &Place, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(place, message)).ok()
    }
}
