//! How the columns of one kind of row are computed, and in what order.
//!
//! What `where` reads comes first, so that a row which it drops cannot fail in another column.

use feedlog_model::config::Column as Config;
use feedlog_model::problem::suggest;

use super::declare::{Declared, Role};
use super::fields::{self, Envelope, Site, Source};
use super::{Mistakes, Place};
use crate::expr::{self, Expr, Settings, Ty};
use crate::read::{Reader, Zone};
use crate::{Decimal, Fault, MAX_DIGITS, Reason, Type, Value};

pub(crate) struct Mapping {
    /// The stored columns, and then the helpers.
    pub columns: Vec<Column>,
    /// The columns that `filter` needs. In each list a column follows those that it reads.
    pub before_filter: Vec<usize>,
    pub filter: Option<Expr>,
    pub after_filter: Vec<usize>,
    /// The columns that may not be null.
    pub required: Vec<usize>,
    /// What it takes to say which sequence numbers a row covers.
    pub coverage: Vec<usize>,
    /// The primary key holds the receive time or host, which only a minted id fixes.
    pub needs_minted_id: bool,
}

pub(crate) struct Column {
    pub name: String,
    pub source: Source,
    pub reader: Reader,
    /// The most digits after the point that a value may need.
    pub scale: Option<u32>,
    /// What stands in for null.
    pub default: Option<Value<'static>>,
    /// False for a column that is null in every row of this input, and so has no type of its own.
    pub(super) typed: bool,
    reads: Vec<usize>,
    /// Everything that decides its values, down to the message's fields.
    pub(super) canonical: String,
    /// The greatest depth in arrays of what it reads.
    pub(super) level: usize,
    /// It reads something that differs between two copies of one event.
    pub(super) varies_by_copy: bool,
}

impl Column {
    #[inline(always)]
    pub fn check_scale(&self, value: &Value<'_>) -> Result<(), Fault> {
        match (self.scale, value) {
            (Some(scale), Value::Decimal(number)) if number.scale() > scale => fits_scale(number, scale),
            _ => Ok(()),
        }
    }
}

fn fits_scale(number: &Decimal, scale: u32) -> Result<(), Fault> {
    let how = "raise the column's `scale`, or say `round` in an `expr`";
    let complaint = format_args!("has more than {scale} digits after its point; {how}");
    let fault = || Fault::about(Reason::OutOfRange, &number.to_string(), complaint);
    (number.normalized().scale() <= scale).then_some(()).ok_or_else(fault)
}

impl Mapping {
    pub(super) fn compile(
        declared: &[Declared],
        filter: Option<(&str, Place)>,
        site: Site<'_>,
        problems: &mut Mistakes,
    ) -> Option<Self> {
        let states = declared.iter().map(|_| State::Waiting).collect();
        let mut builder = Builder { declared: declared.to_vec(), states, site, problems, reads: Vec::new() };
        (0..declared.len()).for_each(|column| builder.resolve(column));
        let filter = filter.map(|(text, place)| {
            let condition =
                expr::compile(text, Settings::default(), &mut builder).and_then(|done| done.typed.boolean());
            condition.map_err(|message| builder.report(&place, message)).ok()
        });
        let done = |state| if let State::Done(column) = state { Some(*column) } else { None };
        let mut mapping = Self {
            columns: builder.states.into_iter().map(done).collect::<Option<_>>()?,
            before_filter: Vec::new(),
            filter: filter.map_or(Some(None), |filter| filter.map(Some))?,
            after_filter: Vec::new(),
            required: Vec::new(),
            coverage: Vec::new(),
            needs_minted_id: false,
        };
        mapping.before_filter = mapping.order(builder.reads);
        mapping.after_filter =
            mapping.order((0..declared.len()).filter(|column| declared[*column].is_stored()));
        mapping.after_filter.retain(|column| !mapping.before_filter.contains(column));
        Some(mapping)
    }

    /// These columns and all that they read, each after what it reads.
    pub(super) fn order(&self, wanted: impl IntoIterator<Item = usize>) -> Vec<usize> {
        fn visit(columns: &[Column], column: usize, order: &mut Vec<usize>) {
            if !order.contains(&column) {
                columns[column].reads.iter().for_each(|read| visit(columns, *read, order));
                order.push(column);
            }
        }
        let mut order = Vec::new();
        wanted.into_iter().for_each(|column| visit(&self.columns, column, &mut order));
        order
    }
}

enum State {
    Waiting,
    Compiling,
    Failed,
    Done(Box<Column>),
}

/// What compiling an expression fails with if a column that it reads has already been reported.
const REPORTED: &str = "";

struct Builder<'b> {
    declared: Vec<Declared>,
    states: Vec<State>,
    site: Site<'b>,
    problems: &'b mut Mistakes,
    /// The columns that the expression being compiled has named.
    reads: Vec<usize>,
}

/// The setting that is wrong, and why.
type Mistake = (&'static str, String);

impl Builder<'_> {
    fn report(&mut self, place: &Place, message: String) {
        self.problems.require(message == REPORTED, place, &message);
    }

    fn resolve(&mut self, column: usize) {
        if matches!(self.states[column], State::Waiting) {
            self.states[column] = State::Compiling;
            let (outer, declared) = (std::mem::take(&mut self.reads), self.declared[column].clone());
            self.states[column] = match self.column(&declared) {
                Ok(done) => State::Done(Box::new(done)),
                Err((setting, message)) => {
                    self.report(
                        &if setting.is_empty() { declared.place } else { declared.place.at(setting) },
                        message,
                    );
                    State::Failed
                }
            };
            self.reads = outer;
        }
    }

    fn column(&mut self, declared: &Declared) -> Result<Column, Mistake> {
        let config = &declared.column;
        let zone = Zone::parse(config.zone.as_deref()).map_err(|why| ("zone", why))?;
        let mut column = match &config.expr {
            Some(text) => self.computed(text, config, zone)?,
            None => self.read(declared, zone)?,
        };
        match config.scale {
            Some(_) if column.reader.ty != Type::Decimal => {
                return Err(("scale", format!("`scale` has no meaning for a {} column", column.reader.ty)));
            }
            Some(scale) if scale > MAX_DIGITS => {
                return Err(("scale", format!("a decimal holds {MAX_DIGITS} digits after its point")));
            }
            _ => {}
        }
        column.name.clone_from(&declared.name);
        column.default = match (declared.role, config.default.as_deref()) {
            (Role::Kept(_), _) => Some("".into()),
            (_, None | Some("")) => None,
            (_, Some(text)) => {
                let plain = |_| Reader::new(column.reader.ty, column.reader.zone.clone()).read(text);
                Some(
                    column
                        .reader
                        .read(text)
                        .or_else(plain)
                        .map_err(|why| ("default", why.to_string()))?
                        .into_owned(),
                )
            }
        };
        let settings = [
            ("unit", config.unit.map(|unit| format!("{unit:?}").to_lowercase())),
            ("format", config.format.clone()),
            ("zone", config.zone.clone()),
            ("thousands", config.thousands.map(String::from)),
            ("scale", config.scale.filter(|_| config.expr.is_some()).map(|scale| scale.to_string())),
            ("default", column.default.as_ref().map(Value::to_string)),
        ];
        for (setting, value) in settings {
            column.canonical.extend(value.map(|value| format!(" {setting} '{value}'")));
        }
        column.canonical.insert_str(0, &format!("{} {} ", declared.name, column.reader.ty));
        Ok(column)
    }

    fn read(&mut self, declared: &Declared, zone: Zone) -> Result<Column, Mistake> {
        let config = &declared.column;
        let fixed = |source, canonical: &str| {
            Ok(fields::Located { source, canonical: canonical.into(), level: 0, natural: Type::Text })
        };
        let located = match declared.role {
            Role::Absent if self.site.route.is_some() => fixed(Source::Constant(Value::Null), "nothing"),
            Role::Requested(part) => fixed(Source::Envelope(Envelope::Requested(part)), "the request"),
            Role::Kept(nth) => self.site.locate(declared.from(), Some(nth), true),
            Role::Named | Role::Absent => self.site.locate(declared.from(), None, config.default.is_some()),
        };
        let located = located.map_err(|why| (if config.from.is_some() { "from" } else { "" }, why))?;
        let reader = Reader::of_column(config.kind.unwrap_or(located.natural), zone, config)?;
        let is_time = matches!(reader.ty, Type::Timestamp | Type::Date | Type::Time);
        let located = if is_time { self.site.as_time(located) } else { located };
        if config.zone.is_some() && !is_time {
            return Err(("zone", format!("`zone` has no meaning for a {} column", reader.ty)));
        }
        if !reader.converts_from(located.natural) {
            return Err((
                "type",
                format!("`{}` is a {}, not a {}", declared.from(), located.natural, reader.ty),
            ));
        }
        Ok(Column {
            name: String::new(),
            typed: config.kind.is_some() || declared.role != Role::Absent,
            reads: Vec::new(),
            canonical: format!("from {}", located.canonical),
            level: located.level,
            varies_by_copy: matches!(located.source, Source::Envelope(Envelope::Received | Envelope::Host)),
            source: located.source,
            reader,
            scale: config.scale,
            default: None,
        })
    }

    fn computed(&mut self, text: &str, config: &Config, zone: Zone) -> Result<Column, Mistake> {
        if config.from.is_some() {
            let how = "read the field into another column with `store: false`, and use that in `expr`";
            return Err(("from", format!("a column has `from` or `expr`, not both; {how}")));
        }
        let settings = Settings { scale: config.scale, zone: zone.clone() };
        let compiled = expr::compile(text, settings, self).map_err(|why| ("expr", why))?;
        let ty = match (config.kind, compiled.typed.ty) {
            (Some(ty), _) | (None, Ty::Is(ty)) => ty,
            (None, Ty::Null | Ty::Interval) => Type::Text,
        };
        let reader = Reader::of_column(ty, zone, config)?;
        let typed = config.kind.is_some() || compiled.typed.ty != Ty::Null;
        let expr = compiled.typed.cast(reader.clone(), false).map_err(|why| ("expr", why))?.expr;
        let read =
            |column: &usize| if let State::Done(done) = &self.states[*column] { Some(done) } else { None };
        let reads: Vec<_> = self.reads.iter().filter_map(read).collect();
        Ok(Column {
            name: String::new(),
            source: Source::Expr(expr),
            reader,
            scale: config.scale,
            default: None,
            typed,
            canonical: format!("expr {}", compiled.canonical),
            level: reads.iter().map(|read| read.level).max().unwrap_or(0),
            varies_by_copy: reads.iter().any(|read| read.varies_by_copy),
            reads: self.reads.clone(),
        })
    }

    /// An exact name wins; in another case, it must fit only one column.
    fn position(&self, name: &str) -> Option<usize> {
        let named =
            || self.declared.iter().enumerate().filter(|(_, known)| !matches!(known.role, Role::Kept(_)));
        let mut similar = named().filter(|(_, known)| known.name.eq_ignore_ascii_case(name));
        let only_similar = || similar.next().filter(|_| similar.next().is_none());
        named().find(|(_, known)| known.name == name).or_else(only_similar).map(|(position, _)| position)
    }
}

impl expr::Columns for Builder<'_> {
    fn find(&mut self, name: &str) -> Result<(usize, Ty), String> {
        let column = match self.position(name) {
            Some(column) => column,
            None if fields::is_envelope(name) => {
                self.site.locate(name, None, false)?;
                let (column, place) = (Config::default(), Place(Vec::new()));
                self.declared.push(Declared { name: name.to_owned(), column, place, role: Role::Named });
                self.states.push(State::Waiting);
                self.states.len() - 1
            }
            None => {
                let named = self.declared.iter().filter(|known| !matches!(known.role, Role::Kept(_)));
                let nearest = suggest(name, named.map(|known| known.name.as_str()));
                return Err(format!("there is no column `{name}`; {nearest} (text goes in single quotes)"));
            }
        };
        self.resolve(column);
        self.reads.push(column);
        match &self.states[column] {
            State::Done(done) => Ok((column, if done.typed { Ty::Is(done.reader.ty) } else { Ty::Null })),
            State::Failed => Err(REPORTED.into()),
            State::Waiting | State::Compiling => Err(format!(
                "`{name}` is computed from itself; to read the field, add a column with `from: {name}` and `store: false`"
            )),
        }
    }
}
