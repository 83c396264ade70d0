//! Mistakes in a pipeline file, each with its place.

use std::fmt;

/// One mistake in a pipeline file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The keys that lead to it, such as `["tables", "trades", "key"]`.
    pub place: Vec<String>,
    /// Counted from 1. [`crate::Pipeline::problems`] fills it in from `place`.
    pub line: Option<usize>,
    /// The cause and, where there is one, the fix.
    pub message: String,
}

impl Problem {
    pub fn new<S: AsRef<str>>(place: impl IntoIterator<Item = S>, message: impl Into<String>) -> Self {
        let place = place.into_iter().map(|key| key.as_ref().to_owned()).collect();
        Self { place, line: None, message: message.into() }
    }
}

/// Every mistake found in one file. Commands exit with 2 on it.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Problems {
    pub file: String,
    pub list: Vec<Problem>,
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (n, problem) in self.list.iter().enumerate() {
            write!(f, "{}{}", if n == 0 { "" } else { "\n" }, self.file)?;
            if let Some(line) = problem.line {
                write!(f, ", line {line}")?;
            }
            if !problem.place.is_empty() {
                write!(f, ", {}", problem.place.join("."))?;
            }
            write!(f, ": {}", problem.message)?;
        }
        Ok(())
    }
}

/// The end of a message about an unknown name: the nearest valid one, or all of them if none is near.
pub fn suggest<'a>(unknown: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let unknown = unknown.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown, &name.to_lowercase());
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.75 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of `{}`", valid.join("`, `")),
        None => "none is defined".to_owned(),
    }
}

/// The name that a message which ends in [`suggest`] proposes.
pub(crate) fn suggested(message: &str) -> Option<&str> {
    message.rsplit_once("did you mean `")?.1.strip_suffix("`?")
}
