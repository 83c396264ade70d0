//! A whole message of any format as one tree, with every value as it is spelled.
//!
//! The transform's decoders read only the fields that a table names. This is for when none is known yet.

use feedlog_model::csv::Splitter;
use feedlog_model::{CsvLayout, fix};
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// What lies deeper is kept as text.
const DEEPEST: usize = 16;
/// NoMDEntries. Without a dictionary, it is the one group that is known to hold the data.
const FIX_ENTRIES: u32 = 268;
/// Framing, and what may hold a credential.
const FIX_LEFT_OUT: [u32; 9] = [8, 9, 10, 89, 93, 95, 96, 554, 925];

#[derive(Debug)]
pub enum Tree {
    Null,
    Scalar(String),
    Object(IndexMap<String, Tree>),
    Array(Vec<Tree>),
}

impl Tree {
    pub fn json(text: &str) -> serde_json::Result<Self> {
        Self::nested(serde_json::from_str(text)?, 0)
    }

    fn nested(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        let (text, inner) = (raw.get(), |raw| Self::nested(raw, depth + 1));
        Ok(match text.as_bytes().first() {
            Some(b'{') if depth < DEEPEST => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
                let members = members.into_iter().map(|(name, raw)| Ok((name, inner(raw)?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') if depth < DEEPEST => {
                let elements: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(elements.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Self::Scalar(serde_json::from_str(text)?),
            Some(b'n') => Self::Null,
            _ => Self::Scalar(text.to_owned()),
        })
    }

    /// Of two columns with one name, the first.
    pub fn csv(record: &str, layout: &CsvLayout) -> Option<Self> {
        let (mut splitter, mut columns) = (Splitter::default(), IndexMap::new());
        for (position, value) in splitter.split(record, layout.dialect()).ok()?.iter().enumerate() {
            let name = layout.names.is_empty().then(|| position.to_string());
            if let Some(name) = name.or_else(|| layout.names.get(position).cloned()) {
                columns.entry(name).or_insert_with(|| Self::Scalar(value.to_owned()));
            }
        }
        Some(Self::Object(columns))
    }

    pub fn fix(message: &[u8]) -> Option<Self> {
        let mut fields = fix::fields(message.trim_ascii_end()).collect::<Result<Vec<_>, _>>().ok()?;
        fields.retain(|field| !FIX_LEFT_OUT.contains(&field.tag));
        let tags = |fields: &[fix::Field<'_>]| {
            let mut tags = IndexMap::new();
            for field in fields {
                let value = || Self::Scalar(String::from_utf8_lossy(field.value).into_owned());
                tags.entry(field.tag.to_string()).or_insert_with(value);
            }
            tags
        };
        let Some(count) = fields.iter().position(|field| field.tag == FIX_ENTRIES) else {
            return Some(Self::Object(tags(&fields)));
        };
        let (mut whole, group) = (tags(&fields[..count]), &fields[count + 1..]);
        let entries = group.chunk_by(|_, next| next.tag != group[0].tag);
        let entries = entries.map(|entry| Self::Object(tags(entry))).collect();
        whole.insert(FIX_ENTRIES.to_string(), Self::Array(entries));
        Some(Self::Object(whole))
    }

    /// Each field with its path, through objects but not into arrays. An array's own fields are its positions.
    pub fn fields(&self) -> Vec<(String, &Self)> {
        let children: Vec<(String, &Self)> = match self {
            Self::Object(members) => {
                let has_path = |name: &str| !matches!(name, "" | "*" | "^" | "$");
                let members = members.iter().filter(|(name, _)| has_path(name));
                members.map(|(name, child)| (name.replace('.', "\\."), child)).collect()
            }
            Self::Array(elements) => {
                (0..).zip(elements).map(|(n, child): (usize, _)| (n.to_string(), child)).collect()
            }
            Self::Null | Self::Scalar(_) => Vec::new(),
        };
        let mut fields = Vec::new();
        for (name, child) in children {
            if let Self::Object(_) = child {
                fields
                    .extend(child.fields().into_iter().map(|(path, leaf)| (format!("{name}.{path}"), leaf)));
            } else {
                fields.push((name, child));
            }
        }
        fields
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Null => None,
            Self::Scalar(text) => Some(text),
            Self::Object(_) => Some("{…}"),
            Self::Array(_) => Some("[…]"),
        }
    }

    /// The elements of an array that could each be a row.
    pub fn records(&self) -> Option<&[Self]> {
        let is_record = |element: &Self| matches!(element, Self::Object(_) | Self::Array(_));
        if let Self::Array(elements) = self {
            elements.iter().all(is_record).then_some(elements)
        } else {
            None
        }
    }
}
