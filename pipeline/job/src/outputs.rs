//! What each table's `file`, `header`, `delimiter` and `sort` ask for, checked before anything is read.

use std::path::Path;

use feedlog_model::config::{Rest, Table};
use feedlog_model::problem::suggest;
use feedlog_model::{Pipeline, Problem};
use feedlog_transform::TableSchema;

use crate::sort::SortColumn;
use crate::write::{CsvOptions, Destination, Format};

const STANDARD_OUTPUT: &str = "-";
pub(crate) const EXTENSIONS: &str = ".csv, .tsv, .jsonl or .parquet";

/// The mistakes in what the tables say about their files. `tables` are the pipeline's, compiled.
pub fn check(pipeline: &Pipeline, tables: &[TableSchema]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut taken: Vec<(Destination, &str)> = Vec::new();
    for (schema, table) in tables.iter().zip(pipeline.tables.values()) {
        match destination(pipeline, &schema.name, table) {
            Ok(Some((destination, _))) => {
                if let Some((_, other)) = taken.iter().find(|(other, _)| *other == destination) {
                    let message = format!("the table `{other}` is written to {destination} already");
                    problems.push(Problem::new(["tables", &schema.name, "file"], message));
                }
                taken.push((destination, &schema.name));
            }
            Ok(None) => {}
            Err(problem) => problems.push(problem),
        }
        // The rest of the columns are known only once the input is open.
        if table.rest == Rest::Drop {
            problems.extend(sort_columns(schema, table).err());
        }
    }
    problems
}

/// `None` for a table without `file`.
pub(crate) fn destination(
    pipeline: &Pipeline,
    name: &str,
    table: &Table,
) -> Result<Option<(Destination, Format)>, Problem> {
    let problem = |key, message: String| Problem::new(["tables", name, key], message);
    let (destination, format) = match table.file.as_deref() {
        None => return Ok(None),
        Some(STANDARD_OUTPUT) => (Destination::StandardOutput, Some(Format::Csv(CsvOptions::default()))),
        Some(file) => (Destination::File(pipeline.resolve(file)), Format::of_file(Path::new(file))),
    };
    let format = match format {
        Some(Format::Csv(defaults)) => Format::Csv(CsvOptions {
            header: table.header.unwrap_or(defaults.header),
            delimiter: table.delimiter.map_or(defaults.delimiter, |delimiter| delimiter.0),
            verbatim: table.verbatim,
        }),
        Some(_) if table.delimiter.is_some() => {
            return Err(problem("delimiter", "only CSV has a delimiter".into()));
        }
        Some(format) => format,
        None => {
            let message = format!("the name must end in {EXTENSIONS}, or be `-` for CSV on standard output");
            return Err(problem("file", message));
        }
    };
    Ok(Some((destination, format)))
}

pub(crate) fn sort_columns(schema: &TableSchema, table: &Table) -> Result<Vec<SortColumn>, Problem> {
    let names = || schema.columns.iter().map(|column| column.name.as_str());
    let column = |entry: &String| {
        let descending = entry.strip_prefix('-').filter(|_| schema.column(entry).is_none());
        let name = descending.unwrap_or(entry);
        // A kept column has the letter case of whichever file came first.
        let position =
            schema.column(name).or_else(|| names().position(|other| other.eq_ignore_ascii_case(name)));
        position.map(|position| SortColumn { position, is_descending: descending.is_some() }).ok_or_else(
            || {
                let message = format!("the table has no column `{name}`; {}", suggest(name, names()));
                Problem::new(["tables", &schema.name, "sort"], message)
            },
        )
    };
    table.sort.iter().map(column).collect()
}
