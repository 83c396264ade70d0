//! Expands a feed's paths into the files that exist now.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::FileError;

/// The path that stands for standard input.
pub const STANDARD_INPUT: &str = "-";

/// What a job's rejects file ends in. No wildcard matches it, or the next run would take it for input.
pub const REJECTS_EXTENSION: &str = "rejects.csv";

/// One input that a path matched.
#[derive(Debug, Clone)]
pub struct Found {
    pub path: PathBuf,
    /// What `$source` says: the file's name, with the folders that a wildcard chose.
    pub name: String,
    /// `None` for standard input and named pipes, which can be read only once.
    pub metadata: Option<Metadata>,
}

/// The matches of each pattern in alphabetical order, each file once. Patterns start at `folder`.
pub(super) fn find(folder: &Path, patterns: &[String], must_match: bool) -> Result<Vec<Found>, FileError> {
    let mut found = Vec::new();
    for pattern in patterns {
        let matches = expand(folder, pattern)?;
        if must_match && matches.is_empty() {
            return Err(FileError::NoMatch(folder.join(pattern)));
        }
        found.extend(matches);
    }
    let mut seen = HashSet::new();
    found.retain(|file| seen.insert(file.path.clone()));
    Ok(found)
}

fn expand(folder: &Path, pattern: &str) -> Result<Vec<Found>, FileError> {
    if pattern == STANDARD_INPUT {
        return Ok(vec![Found { path: pattern.into(), name: "stdin".into(), metadata: None }]);
    }
    let literal = folder.join(pattern);
    // A name such as `prices [1].csv` means itself before it means a pattern.
    if literal.exists() {
        return Ok(Vec::from_iter(describe(literal, 1)?));
    }
    let glob = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // Copying tools write to a hidden name first.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let paths = glob::glob_with(&glob.to_string_lossy(), options)
        .map_err(|error| FileError::Pattern { pattern: pattern.to_owned(), reason: error.msg })?;
    let depth_from_wildcard = Path::new(pattern)
        .iter()
        .skip_while(|part| !part.to_string_lossy().contains(['*', '?', '[']))
        .count();
    let fixed_depth = named_depth(&literal).saturating_sub(depth_from_wildcard);
    let rejects = format!(".{REJECTS_EXTENSION}");
    let mut found = Vec::new();
    for path in paths {
        let path =
            path.map_err(|error| FileError::Read { path: error.path().to_owned(), cause: error.into() })?;
        let depth = named_depth(&path).saturating_sub(fixed_depth).max(1);
        found.extend(describe(path, depth)?.filter(|file| !file.name.ends_with(&rejects)));
    }
    Ok(found)
}

fn named_depth(path: &Path) -> usize {
    path.iter().filter(|&part| part != ".").count()
}

/// `None` for a folder, or a file that has just gone.
fn describe(path: PathBuf, name_depth: usize) -> Result<Option<Found>, FileError> {
    let metadata = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return Ok(None),
        Ok(metadata) => metadata.is_file().then_some(metadata),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(FileError::read(&path, error)),
    };
    let name: PathBuf = path.iter().skip(path.iter().count() - name_depth).collect();
    Ok(Some(Found { name: name.to_string_lossy().into_owned(), path, metadata }))
}
