//! One way in which a feed's messages fill a table: which messages, which elements, which columns.

use feedlog_model::config::Format;
use feedlog_model::path::{Start, Step};
use indexmap::IndexMap;
use wildmatch::WildMatchPattern;

use super::declare::Declared;
use super::fields::{self, Site, Source};
use super::{Mapping, Mistakes, Place, Route};
use crate::decode::Field;
use crate::decode::shape::ROOT;
use crate::element;

pub(crate) struct Input {
    pub table: usize,
    /// Each field must fit one of its patterns. A field with none must be missing or null.
    pub conditions: Vec<(Source, Vec<Pattern>)>,
    /// One per entry of `each`, or one for the whole message.
    pub walks: Vec<Walk>,
}

pub(crate) struct Walk {
    /// The node of the shape at which the elements' scopes start.
    pub node: usize,
    /// The start of each element's path.
    pub path: Vec<u8>,
    pub arrays: Vec<Array>,
    pub mapping: Mapping,
    /// With a range sequence, the scopes that each stand for one range.
    pub range_node: Option<usize>,
    /// The scope's node at each level, from the message down to the element.
    pub(super) nodes: Vec<usize>,
    pub(super) canonical: String,
}

/// An array on the way to the elements.
pub(crate) struct Array {
    /// The node of the scope that holds it.
    pub holder: usize,
    pub field: Field,
    /// It is walked by a written `*`, which also takes an object's members.
    pub or_object: bool,
    pub name: String,
}

/// A value, or a pattern in which `*` stands for any text.
pub(crate) enum Pattern {
    Exact(Box<str>),
    Prefix(Box<str>),
    Wild(WildMatchPattern<'*', '\0'>),
}

impl Pattern {
    pub(super) fn new(text: &str) -> Self {
        match text.split_once('*') {
            None => Self::Exact(text.into()),
            Some((prefix, "")) => Self::Prefix(prefix.into()),
            Some(_) => Self::Wild(WildMatchPattern::new(text)),
        }
    }

    #[inline]
    pub fn fits(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => **exact == *text,
            Self::Prefix(prefix) => text.starts_with(&**prefix),
            Self::Wild(pattern) => pattern.matches(text),
        }
    }
}

/// An input as the pipeline file gives it.
pub(super) struct Settings<'c> {
    pub place: Place,
    pub matches: &'c IndexMap<String, Vec<String>>,
    pub each: &'c [String],
    pub columns: Vec<Declared>,
    pub filter: Option<(&'c str, Place)>,
}

impl Input {
    pub(super) fn compile(
        table: usize,
        settings: &Settings<'_>,
        route: &mut Route,
        problems: &mut Mistakes,
    ) -> Option<Self> {
        let before = problems.count;
        let mut conditions = Vec::new();
        for (from, values) in settings.matches {
            let located = Site { route: Some(route), element: &[] }.locate(from, None, values.is_empty());
            let patterns = values.iter().map(|value| Pattern::new(value)).collect();
            let located = problems.check(&settings.place.at("match").at(from), located);
            conditions.extend(located.map(|located| (located.source, patterns)));
        }
        let mut path = Vec::new();
        element::push(&mut path, route.inputs.iter().filter(|input| input.table == table).count());
        let mut walks = Vec::new();
        if settings.each.is_empty() {
            walks.extend(Walk::compile(&[], false, path.clone(), settings, route, problems));
        }
        for (position, text) in settings.each.iter().enumerate() {
            let place = settings.place.at("each");
            let Some((steps, starred)) = problems.check(&place, element_path(text, route.format)) else {
                continue;
            };
            let is_new = walks.iter().all(|walk: &Walk| walk.canonical != fields::spelled(&steps));
            problems.require(is_new, &place, &format!("`{text}` is given twice"));
            let mut path = path.clone();
            element::push(&mut path, position);
            walks.extend(Walk::compile(&steps, starred, path, settings, route, problems));
        }
        (problems.count == before).then_some(Self { table, conditions, walks })
    }
}

impl Walk {
    fn compile(
        element: &[Step],
        starred: bool,
        path: Vec<u8>,
        settings: &Settings<'_>,
        route: &mut Route,
        problems: &mut Mistakes,
    ) -> Option<Self> {
        let (mut nodes, mut arrays) = (vec![ROOT], Vec::new());
        for at in (0..element.len()).filter(|at| element[*at] == Step::Every) {
            let array = route.shape.want(&element[..at]);
            arrays.push(Array {
                holder: route.shape.nodes[array].scope,
                field: route.shape.field(array),
                or_object: starred || at + 1 < element.len(),
                name: fields::spelled(&element[..at]),
            });
            nodes.push(route.shape.want(&element[..=at]));
        }
        let node = route.shape.want(element);
        let site = Site { route: Some(route), element };
        let mapping = Mapping::compile(&settings.columns, settings.filter.clone(), site, problems)?;
        Some(Self {
            node,
            path,
            arrays,
            mapping,
            range_node: None,
            nodes,
            canonical: fields::spelled(element),
        })
    }
}

/// The path of the elements that an entry of `each` walks, and whether it ends in a written `*`.
fn element_path(text: &str, format: Format) -> Result<(Vec<Step>, bool), String> {
    if matches!(format, Format::Csv | Format::Raw) {
        return Err("a CSV record or a `raw` message has no arrays to walk".into());
    }
    let mut path = fields::parse(text, format)?;
    if matches!(path.start, Start::Element { up: 1.. }) {
        return Err(format!("`{text}` reaches above the message"));
    }
    let starred = path.steps.last() == Some(&Step::Every);
    path.steps.extend((!starred).then_some(Step::Every));
    Ok((path.steps, starred))
}
