//! All that happens before the first row: checks, starting the feeds, and learning the input's columns.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use feedlog_model::config::{Format as FeedFormat, Rest};
use feedlog_model::problem::suggest;
use feedlog_model::{Problem, Problems};
use feedlog_transform::{Plan, TableSchema};

use crate::inputs::{Feeds, Input, Queue};
use crate::sort::Sorter;
use crate::worker::Table;
use crate::write::{Column, Destination, Encoding, Format};
use crate::{Job, JobError, Rejected, outputs};

pub(crate) struct Prepared {
    pub plan: Arc<Plan>,
    pub inputs: Vec<Input>,
    pub feeds: Feeds,
    pub queues: Vec<Queue>,
}

pub(crate) fn prepare(job: &mut Job) -> Result<Prepared, JobError> {
    // A table without a file is for the database, and matters here only if a step needs it.
    if job.pipeline.tables.values().all(|table| table.step.is_none()) {
        job.pipeline.tables.retain(|_, table| table.file.is_some());
    }
    let Job { pipeline, steps, .. } = &*job;
    let plan = Plan::compile(pipeline, steps)?;
    let is_read = |feed: &String| plan.tables().iter().any(|table| table.feeds.contains(feed));
    let feeds = pipeline.feeds.iter().filter(|(name, _)| is_read(name));
    refuse(job, check(job, plan.tables()))?;
    let inputs = feeds.map(|(name, feed)| Input::new(job, name, feed, plan.reads_ids()));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    refuse(job, overwritten_inputs(job, &inputs))?;

    let (mut feeds, mut queues) = Feeds::start(job, &inputs)?;
    let mut rest = HashMap::new();
    for (input, queue) in inputs.iter().zip(&mut queues) {
        let mut tables = plan.tables().iter().zip(pipeline.tables.values());
        if tables.any(|(schema, table)| table.rest == Rest::Keep && schema.feeds.contains(&input.name)) {
            rest.insert(input.name.clone(), input_columns(job, input, queue)?);
        }
    }
    let plan = if rest.is_empty() { Ok(plan) } else { Plan::compile_with_rest(pipeline, steps, &rest) };
    let plan = Arc::new(plan.map_err(|problems| feeds.failure().unwrap_or(problems.into()))?);
    Ok(Prepared { plan, inputs, feeds, queues })
}

fn refuse(job: &Job, problems: Vec<Problem>) -> Result<(), Problems> {
    if problems.is_empty() { Ok(()) } else { Err(job.pipeline.problems(problems)) }
}

fn check(job: &Job, tables: &[TableSchema]) -> Vec<Problem> {
    let pipeline = &job.pipeline;
    let mut problems = outputs::check(pipeline, tables);
    if pipeline.tables.values().all(|table| table.file.is_none()) {
        let message = "no table has a `file`; give one `file: out.csv`, or `file: \"-\"` for standard output";
        problems.push(Problem::new(["tables"], message));
    }
    for feed in job.sources.keys().filter(|feed| !pipeline.feeds.contains_key(*feed)) {
        let hint = suggest(feed, pipeline.feeds.keys().map(String::as_str));
        problems.push(Problem::new(
            ["feeds"],
            format!("the program has a source for `{feed}`, which is no feed; {hint}"),
        ));
    }
    if Format::of_file(&job.rejects_file).is_none() {
        problems.push(Problem::new(
            [""; 0],
            format!("the rejects file's name must end in {}", outputs::EXTENSIONS),
        ));
    }
    problems
}

/// Left alone, such a file would be read as input by the next run, or be lost if it was input all along.
fn overwritten_inputs(job: &Job, inputs: &[Input]) -> Vec<Problem> {
    let files = inputs.iter().flat_map(|input| &input.found).filter(|file| file.metadata.is_some());
    let read: Vec<_> = files.filter_map(|file| file.path.canonicalize().ok()).collect();
    let is_read = |path: &Path| path.canonicalize().is_ok_and(|path| read.contains(&path));
    let mut problems = Vec::new();
    for (name, table) in &job.pipeline.tables {
        let Some(path) = table.file.as_ref().map(|file| job.pipeline.resolve(file)) else { continue };
        if is_read(&path) || path == job.rejects_file {
            let message =
                format!("{path:?} is also an input or the rejects file; write the table somewhere else");
            problems.push(Problem::new(["tables", name, "file"], message));
        }
    }
    if is_read(&job.rejects_file) {
        problems
            .push(Problem::new([""; 0], format!("the rejects file {:?} is also an input", job.rejects_file)));
    }
    problems
}

/// The names in the first file's order, and then those that later files add.
fn input_columns(job: &Job, input: &Input, queue: &mut Queue) -> Result<Vec<String>, JobError> {
    let feed = &job.pipeline.feeds[&input.name];
    let mut headers = input.column_names()?;
    if headers.is_empty() && feed.format == FeedFormat::Csv {
        headers.push(queue.first_column_names());
    }
    let mut seen = std::collections::HashSet::new();
    let mut names = Vec::new();
    for header in headers {
        names.extend(header.iter().filter(|name| !seen.contains(&name.to_lowercase())).cloned());
        seen.extend(header.iter().map(|name| name.to_lowercase()));
    }
    Ok(names)
}

/// One for each of the plan's tables, and then the rejects.
pub(crate) fn tables(job: &Job, plan: &Plan) -> Result<Vec<Option<Table>>, JobError> {
    let pipeline = &job.pipeline;
    let wrong = |problem| pipeline.problems(vec![problem]);
    let mut tables = Vec::new();
    for (schema, table) in plan.tables().iter().zip(pipeline.tables.values()) {
        let Some((destination, format)) =
            outputs::destination(pipeline, &schema.name, table).map_err(wrong)?
        else {
            tables.push(None);
            continue;
        };
        let sort = outputs::sort_columns(schema, table).map_err(wrong)?;
        let folder = destination.scratch_folder();
        let sorter = (!sort.is_empty()).then(|| Sorter::new(sort, folder.clone()));
        let sorter = sorter.transpose().map_err(|source| JobError::Sort { folder, source })?;
        let encoding = Encoding::new(format, &Column::of_table(pipeline, schema));
        tables.push(Some(Table { destination, encoding, sorter }));
    }
    tables.push(Format::of_file(&job.rejects_file).map(|format| Table {
        destination: Destination::File(job.rejects_file.clone()),
        encoding: Encoding::new(format, &Rejected::columns()),
        sorter: None,
    }));
    Ok(tables)
}
