//! What a `from` refers to: a field of the message, seen from an element, or a fact of the envelope.

use feedlog_model::Path;
use feedlog_model::config::Format;
use feedlog_model::path::{Start, Step};
use feedlog_model::problem::suggest;

use super::Route;
use crate::decode::Field;
use crate::decode::csv::Wanted;
use crate::decode::fix::FIRST_SENT;
use crate::expr::Expr;
use crate::{Type, Value};

/// Where a column's value comes from.
pub(crate) enum Source {
    Field(Field),
    Envelope(Envelope),
    Expr(Expr),
    Constant(Value<'static>),
    /// A step supplies it.
    Given,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Envelope {
    Raw,
    Received,
    Feed,
    Id,
    Host,
    Source,
    Index,
    Key,
    /// This part of the key that a backfill asked for.
    Requested(usize),
}

const EACH: &str = "$each";
const ENVELOPE: [(&str, Envelope); 8] = [
    ("$raw", Envelope::Raw),
    ("$received", Envelope::Received),
    ("$feed", Envelope::Feed),
    ("$id", Envelope::Id),
    ("$host", Envelope::Host),
    ("$source", Envelope::Source),
    ("$index", Envelope::Index),
    ("$key", Envelope::Key),
];

/// A resolved `from`.
pub(super) struct Located {
    pub source: Source,
    /// One spelling for each thing that can be read.
    pub canonical: String,
    /// The depth in arrays of what it reads: 0 for the message.
    pub level: usize,
    /// The type of a column that declares none.
    pub natural: Type,
}

/// The place from which paths are read.
pub(super) struct Site<'r> {
    /// `None` for the rows that steps emit.
    pub route: Option<&'r mut Route>,
    /// The path of the element from the message; empty without `each`.
    pub element: &'r [Step],
}

impl Site<'_> {
    /// `nth` and `optional` are for a CSV column: see [`Wanted`].
    pub fn locate(&mut self, from: &str, nth: Option<usize>, optional: bool) -> Result<Located, String> {
        let located = |source, level, natural| Located { source, canonical: from.to_owned(), level, natural };
        let envelope =
            ENVELOPE.iter().find(|(name, _)| *name == from && nth.is_none()).map(|(_, fact)| *fact);
        let level = levels(self.element);
        let of_element =
            matches!(envelope, Some(Envelope::Index | Envelope::Key)) || (from == EACH && nth.is_none());
        let natural = match envelope {
            Some(Envelope::Received) => Type::Timestamp,
            Some(Envelope::Index) => Type::Bigint,
            _ => Type::Text,
        };
        match (envelope, &mut self.route) {
            (Some(fact), _) if !of_element => Ok(located(Source::Envelope(fact), 0, natural)),
            (_, None) => Ok(located(Source::Given, 0, natural)),
            _ if of_element && level == 0 => {
                Err(format!("`{from}` describes an element, so it needs `each`"))
            }
            (Some(fact), _) => Ok(located(Source::Envelope(fact), level, natural)),
            _ if of_element => {
                let name = self.element.iter().rev().find_map(name_of).unwrap_or_default();
                Ok(located(Source::Constant(name.to_owned().into()), level, natural))
            }
            (None, Some(route)) => match route.format {
                Format::Csv => {
                    let wanted = Wanted { name: from.to_owned(), nth, optional };
                    let slot = route.csv.iter().position(|known| *known == wanted).unwrap_or(route.csv.len());
                    route.csv.extend((slot == route.csv.len()).then_some(wanted));
                    let field = Source::Field(Field { level: 0, slot });
                    Ok(Located { canonical: from.trim().to_lowercase(), ..located(field, 0, natural) })
                }
                _ if from.starts_with('$') && !from.starts_with("$.") && from != "$" => {
                    let known = suggest(from, ENVELOPE.iter().map(|(name, _)| *name).chain([EACH]));
                    Err(format!("the envelope has no `{from}`; {known} (a field of that name is `$.{from}`)"))
                }
                Format::Raw => {
                    Err(format!("a `raw` message has no field `{from}`; read all of it with `from: $raw`"))
                }
                _ => {
                    let path = absolute(from, self.element, route.format)?;
                    let node = route.shape.want(&path);
                    let field = route.shape.field(node);
                    Ok(Located {
                        canonical: spelled(&path),
                        ..located(Source::Field(field), field.level, natural)
                    })
                }
            },
        }
    }

    /// A resent FIX message has a new SendingTime, which as a time would make it a second event.
    pub fn as_time(&mut self, located: Located) -> Located {
        match &mut self.route {
            Some(route) if route.format == Format::Fix && located.canonical == "$.52" => {
                let node =
                    route.shape.want(&[Step::Field { name: "122 or 52".into(), position: Some(FIRST_SENT) }]);
                Located { source: Source::Field(route.shape.field(node)), ..located }
            }
            _ => located,
        }
    }
}

/// Whether an expression may name this without a column being declared for it.
pub(super) fn is_envelope(name: &str) -> bool {
    name == EACH || ENVELOPE.iter().any(|(known, _)| *known == name)
}

/// Parses a path, and checks that it can exist in this format.
pub(super) fn parse(text: &str, format: Format) -> Result<Path, String> {
    let path: Path = text.parse()?;
    let is_named = |step: &Step| matches!(step, Step::Field { position: None, .. });
    let starts_with_tag = matches!(path.steps.first(), Some(Step::Field { .. }));
    if format == Format::Fix && (!starts_with_tag || path.steps.iter().any(is_named)) {
        return Err(format!("`{text}` is not a FIX tag; a field is named by its number, as in `from: 55`"));
    }
    Ok(path)
}

fn absolute(from: &str, element: &[Step], format: Format) -> Result<Vec<Step>, String> {
    let path = parse(from, format)?;
    if path.steps.contains(&Step::Every) {
        return Err(format!("`{from}` names many values; walk them with `each`"));
    }
    let mut start = element;
    match path.start {
        Start::Message => start = &[],
        Start::Element { up } => {
            for _ in 0..up {
                // An element's parent is what holds its array, not the array itself.
                start = match start {
                    [holder @ .., Step::Field { .. }, Step::Every] | [holder @ .., _] => holder,
                    [] => return Err(format!("`{from}` reaches above the message")),
                };
            }
        }
    }
    Ok([start, &path.steps].concat())
}

pub(super) fn levels(path: &[Step]) -> usize {
    path.iter().filter(|step| **step == Step::Every).count()
}

fn name_of(step: &Step) -> Option<&str> {
    if let Step::Field { name, .. } = step { Some(name) } else { None }
}

pub(super) fn spelled(path: &[Step]) -> String {
    let step = |step| name_of(step).map_or(".*".to_owned(), |name| format!(".{}", name.replace('.', "\\.")));
    "$".to_owned() + &path.iter().map(step).collect::<String>()
}
