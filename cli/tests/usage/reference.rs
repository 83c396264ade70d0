//! Generates the JSON Schema and the references of the pipeline file and the metrics, and checks that
//! docs/reference has them. The commands' page needs all three binaries, so the integration tests make it.

use expect_test::expect_file;
use feedlog_common::metrics::{self, Declared};
use serde_json::Value;

use crate::{Folder, repository};

const GENERATED: &str =
    "<!-- Generated from the code by `UPDATE_EXPECT=1 cargo test --workspace reference::`. -->";

fn compare(name: &str, generated: &str) {
    expect_file![repository().join("docs/reference").join(name)].assert_eq(generated);
}

fn schema() -> String {
    Folder::with(&[]).call("schema").is(0, &[])
}

#[test]
fn the_json_schema() {
    compare("feedlog.schema.json", &schema());
}

#[test]
fn the_metrics() {
    let mut page = format!(
        "{GENERATED}\n# Metrics\n\nA service started with `--admin HOST:PORT` serves these at `/metrics`, with \
         Prometheus's usual `process_*` metrics.\nA series appears once it has a value. \
         [Operations](../operations.md) has the alerts and the dashboard.\n"
    );
    for (service, all) in [("ingest", metrics::ingest::ALL), ("processor", metrics::processor::ALL)] {
        page += &format!(
            "\n## feedlog-{service}\n\n| metric | type | labels | meaning |\n| --- | --- | --- | --- |\n"
        );
        for Declared { name, kind, labels, help } in all {
            let kind = kind.trim_start_matches("Int").trim_end_matches("Vec").to_lowercase();
            page += &format!("| `{name}` | {kind} | {} | {} |\n", labels.join(", "), help.trim());
        }
    }
    compare("metrics.md", &page);
}

const INTRODUCTION: &str = "# The pipeline file

Every key of `feedlog.yaml`. [Feeds](../feeds.md) and [Tables](../tables.md) explain them with examples, and
`feedlog check` reports a file's mistakes.

- `${VAR}` and `${VAR:-default}` read the environment, `${file:PATH}` reads a file, and `$${` is a literal `${`.
- One value may stand for a list of one. Relative paths start at the file's folder.
- For completion in an editor, save [the JSON Schema](feedlog.schema.json) with `feedlog schema > feedlog.schema.json`
  and begin the file with `# yaml-language-server: $schema=feedlog.schema.json`.
";

#[test]
fn the_pipeline_file() {
    let schema: Value = serde_json::from_str(&schema()).unwrap();
    let mut sections = vec![(String::new(), &schema)];
    let mut page = format!("{GENERATED}\n{INTRODUCTION}");
    write_section(0, &mut sections, &mut page);
    compare("pipeline-file.md", &page);
}

/// The paths of the sections that have a table, each with its schema. A type that recurs has one table.
type Sections<'a> = Vec<(String, &'a Value)>;

fn write_section<'a>(index: usize, sections: &mut Sections<'a>, page: &mut String) {
    let (path, section) = sections[index].clone();
    if !path.is_empty() {
        *page += &format!("\n{} `{path}`\n", if path.matches('.').count() > 1 { "###" } else { "##" });
    }
    *page += "\n| key | takes | default | meaning |\n| --- | --- | --- | --- |\n";
    let first_inner = sections.len();
    for (key, value) in section["properties"].as_object().unwrap() {
        let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        let meaning = value["description"].as_str().unwrap_or_else(|| panic!("{inner} needs a doc comment"));
        let is_required =
            section["required"].as_array().is_some_and(|keys| keys.iter().any(|known| known == key));
        let default = match &value["default"] {
            Value::Null if is_required => "required".into(),
            Value::Null => String::new(),
            given => format!("`{}`", plain(given)),
        };
        let (takes, meaning) =
            (takes(value, &inner, sections), meaning.replace('\n', " ").replace('|', "\\|"));
        *page += &format!("| `{key}` | {takes} | {default} | {meaning} |\n");
    }
    (first_inner..sections.len()).for_each(|inner| write_section(inner, sections, page));
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(one) if one.len() == 1 => plain(&one[0]),
        other => other.to_string(),
    }
}

/// What a key takes, in words. Sections that are met on the way are added to `sections`.
fn takes<'a>(value: &'a Value, path: &str, sections: &mut Sections<'a>) -> String {
    let form = value["anyOf"].get(0).unwrap_or(value);
    let full = match form["type"].as_str().or(form["type"][0].as_str()) {
        _ if let Some(words) = form["enum"].as_array() => {
            let words = words.iter().filter_map(Value::as_str);
            words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
        }
        Some("array") => return format!("list of {}", takes(&form["items"], path, sections)),
        Some("object") if form.get("properties").is_none() => {
            format!("map of {}", takes(&form["additionalProperties"], &format!("{path}.NAME"), sections))
        }
        Some("object") => {
            let known = sections.iter().position(|(_, known)| known["properties"] == form["properties"]);
            sections.extend(known.is_none().then(|| (path.to_owned(), form)));
            let target = &sections[known.unwrap_or(sections.len() - 1)].0;
            format!("[section](#{})", target.replace('.', "").to_lowercase())
        }
        _ if let Some(title) = form["title"].as_str() => title.to_owned(),
        Some("string") => "text".into(),
        Some(other) => other.into(),
        None => "any value".into(),
    };
    match value["anyOf"][1]["title"].as_str() {
        Some(key) => format!("{full}, or only its `{key}`"),
        None => full,
    }
}
