//! Reads YAML the way a pipeline file needs it.
//!
//! A scalar keeps the text it was written with (`0.10` and `1.0` never pass through a float), `${VAR}` is
//! replaced after parsing (so a variable cannot add structure), and every value remembers its line.

mod de;
mod forms;
mod mend;

use saphyr::{MarkedYaml, ScalarStyle, YamlData, YamlLoader};

pub(crate) use de::Error;
pub use forms::ScalarOr;
pub(crate) use mend::Mistakes;

use crate::Problem;

/// Looks a variable up in the environment, or `file:PATH` on disk.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Default)]
pub(crate) struct Node {
    line: usize,
    content: Content,
}

#[derive(Clone, Default, PartialEq)]
enum Content {
    #[default]
    Null,
    /// `written` is what errors show, since `text` may hold a secret from the environment.
    Scalar {
        text: String,
        written: String,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Node at line {}", self.line)
    }
}

/// Nodes are equal by what they say, not by where.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl Node {
    pub(crate) fn find(&self, place: &[&str]) -> Option<&Self> {
        place.iter().try_fold(self, |node, wanted| match &node.content {
            Content::Map(entries) => entries.iter().find(|(key, _)| key == wanted).map(|(_, node)| node),
            _ => None,
        })
    }

    /// Fails where the text cannot be taken for one document. Lesser faults go to `mistakes`.
    pub(crate) fn parse(text: &str, env: Env<'_>, mistakes: &mut Mistakes) -> Result<Self, Problem> {
        let mut loader = YamlLoader::<MarkedYaml<'_>>::default();
        loader.early_parse(false);
        let scanned =
            saphyr_parser::Parser::new_from_str(text.trim_start_matches('\u{feff}')).load(&mut loader, true);
        if let Some(error) = scanned.as_ref().err().or(loader.error()) {
            return Err(at(error.marker().line(), format!("not valid YAML: {}", error.info())));
        }
        match loader.into_documents().as_slice() {
            [] => Ok(Self::default()),
            [document] => Self::convert(document, env, &[], mistakes),
            [_, second, ..] => {
                Err(at(second.span.start.line(), "a pipeline file holds one YAML document".into()))
            }
        }
    }

    fn convert(
        yaml: &MarkedYaml<'_>,
        env: Env<'_>,
        place: &[String],
        mistakes: &mut Mistakes,
    ) -> Result<Self, Problem> {
        let line = yaml.span.start.line();
        let under = |step: String| [place, &[step]].concat();
        let content = match &yaml.data {
            YamlData::Representation(written, style, _) => {
                let text = match expand(written, env) {
                    Ok(text) => text,
                    Err(message) => {
                        mistakes.add_hole(Problem { place: place.to_vec(), ..at(line, message) });
                        return Ok(Self { line, content: Content::Null });
                    }
                };
                let is_null = text.is_empty() || matches!(written.as_ref(), "~" | "null");
                match style {
                    ScalarStyle::Plain if is_null => Content::Null,
                    _ => Content::Scalar { text, written: written.to_string() },
                }
            }
            YamlData::Sequence(items) => {
                let convert =
                    |(n, item): (usize, _)| Self::convert(item, env, &under(n.to_string()), mistakes);
                Content::List(items.iter().enumerate().map(convert).collect::<Result<_, _>>()?)
            }
            YamlData::Mapping(pairs) => {
                let mut entries: Vec<(String, Self)> = Vec::with_capacity(pairs.len());
                for (key, value) in pairs {
                    let line = key.span.start.line();
                    let YamlData::Representation(key, ..) = &key.data else {
                        return Err(at(
                            line,
                            "a key must be plain text; put a value that starts with `{` in quotes".into(),
                        ));
                    };
                    if entries.iter().any(|(earlier, _)| earlier == key) {
                        mistakes.add(at(line, format!("`{key}` is given twice")));
                        continue;
                    }
                    let value = Self::convert(value, env, &under(key.to_string()), mistakes)?;
                    entries.push((key.to_string(), Self { line, ..value }));
                }
                Content::Map(entries)
            }
            YamlData::Value(_) | YamlData::BadValue => Content::Null,
            YamlData::Tagged(..) | YamlData::Alias(_) => {
                return Err(at(line, "YAML tags are not supported".into()));
            }
        };
        Ok(Self { line, content })
    }

    /// The line of the deepest key of `place` that the file has.
    pub(crate) fn line_of(&self, place: &[String]) -> usize {
        let child = place.first().and_then(|step| match &self.content {
            Content::Map(entries) => entries.iter().find(|(key, _)| key == step).map(|(_, node)| node),
            Content::List(items) => items.get(step.parse::<usize>().ok()?),
            Content::Null | Content::Scalar { .. } => None,
        });
        child.map_or(self.line.max(1), |child| child.line_of(&place[1..]))
    }
}

fn at(line: usize, message: String) -> Problem {
    Problem { place: Vec::new(), line: Some(line), message }
}

/// Replaces `${VAR}` and `${VAR:-default}`. `$${` stands for a literal `${`.
fn expand(written: &str, env: Env<'_>) -> Result<String, String> {
    let mut text = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (inside, after) =
            after.split_once('}').ok_or("`${` has no closing `}`; write `$${` for a literal one")?;
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                env(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())
            }
            None => env(inside).ok_or_else(|| match inside.strip_prefix("file:") {
                Some(path) => format!("the file {path} is missing, or cannot be read as text"),
                None => format!(
                    "the environment variable {inside} is not set; set it, or write ${{{inside}:-default}}"
                ),
            })?,
        };
        text.extend([before, &value]);
        rest = after;
    }
    Ok(text + rest)
}
