//! `feedlog schema`: the pipeline file's JSON Schema, for editors.
//!
//! The derived schema describes the Rust types. It is widened here to what the reader takes besides: short
//! forms, one value for a list, a number where text is wanted, and `${VAR}` in place of any value.

use std::io::{Write, stdout};
use std::process::ExitCode;

use feedlog_model::Pipeline;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(after_help = "Then begin the pipeline file with the line\n  \
    # yaml-language-server: $schema=feedlog.schema.json\n\n\
    Example:\n  feedlog schema > feedlog.schema.json")]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Pipeline>();
    transform_subschemas(&mut widen, &mut schema);
    schema.insert("title".into(), "feedlog pipeline file".into());
    writeln!(stdout(), "{:#}", schema.to_value())?;
    Ok(ExitCode::SUCCESS)
}

/// The full form stays first among the alternatives, and the description and default stay outside them.
fn widen(schema: &mut Schema) {
    flatten_words(schema);
    transform_subschemas(&mut widen, schema);
    let Some(full) = schema.as_object_mut() else { return };
    full.remove("format");
    let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
    full.retain(|key, value| key != "default" || !is_empty(value));
    if let Some(Value::Object(properties)) = full.get_mut("properties") {
        let mut aliases = Vec::new();
        for (name, property) in properties.iter_mut() {
            if let Some(Value::String(alias)) = property.as_object_mut().and_then(|keys| keys.remove("alias"))
            {
                let mut same = property.clone();
                same["description"] = format!("Another name for `{name}`.").into();
                aliases.push((alias, same));
            }
        }
        properties.extend(aliases);
    }

    let Some(types) = full.get("type") else { return };
    let kind = types.as_str().or(types[0].as_str()).unwrap_or_default().to_owned();
    let variable = json!({ "type": "string", "pattern": "\\$\\{" });
    let others = match (kind.as_str(), full.remove("short")) {
        ("string", _) if !full.contains_key("enum") => {
            full.insert("type".into(), json!(["string", "number", "boolean", "null"]));
            return;
        }
        ("array", _) => vec![full["items"].clone()],
        (_, Some(Value::String(key))) => {
            let mut short = full["properties"][&key].clone();
            short["title"] = key.into();
            vec![short]
        }
        (_, Some(short)) => vec![short, variable],
        ("object", None) => Vec::new(),
        _ => vec![variable],
    };
    // A key with nothing after it is an empty list, or a section with its defaults.
    if matches!(kind.as_str(), "object" | "array") {
        full.insert("type".into(), json!([kind, "null"]));
    }
    if !others.is_empty() {
        let outside = ["description", "default", "alias"]
            .into_iter()
            .filter_map(|key| full.remove_entry(key))
            .collect();
        let forms = [Value::Object(std::mem::replace(full, outside))].into_iter().chain(others);
        full.insert("anyOf".into(), forms.collect());
    }
}

/// Words that have descriptions are derived as nested choices. They become a plain `enum`.
fn flatten_words(schema: &mut Schema) {
    fn words(form: &Value) -> Vec<Value> {
        match form.get("oneOf").or(form.get("anyOf")).and_then(Value::as_array) {
            Some(choices) => choices.iter().flat_map(words).collect(),
            None => form["enum"].as_array().cloned().unwrap_or_else(|| vec![form["const"].clone()]),
        }
    }
    let all = words(schema.as_value());
    if schema.remove("oneOf").or(schema.remove("anyOf")).is_some() {
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), all.into());
    }
}
