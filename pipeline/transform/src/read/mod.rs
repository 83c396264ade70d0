//! Text to typed values: the one reader behind columns, defaults, casts and command-line arguments.
//!
//! Nothing is guessed and nothing is rounded. The usual spelling is tried first; trimming, markers
//! such as `N/A` and separators cost only the values that have them.

mod number;
mod spelling;
mod time;

use std::borrow::Cow;

use base64::Engine;
use feedlog_model::config::{Column, Unit};

pub(crate) use spelling::WEEKDAYS;
pub(crate) use time::{Zone, civil_date, days_since_1970, out_of_time_range, weekday_from_monday};

use crate::fault::{Fault, Reason};
use crate::{Decimal, Type, Value};

/// What people and programs write for "no value", in any case.
const NO_VALUE: [&str; 12] =
    ["", "n/a", "na", "#n/a", "n.a.", "null", "none", "nil", "nan", "-", "--", "\\n"];

/// A type, and the settings that say how its text is spelled.
#[derive(Debug, Clone)]
pub(crate) struct Reader {
    pub ty: Type,
    pub unit: Option<Unit>,
    pub format: Option<String>,
    pub zone: Zone,
    pub thousands: Option<char>,
}

impl Reader {
    pub const TEXT: &Self = &Self::new(Type::Text, Zone::UTC);

    pub const fn new(ty: Type, zone: Zone) -> Self {
        Self { ty, unit: None, format: None, zone, thousands: None }
    }

    /// Reads what [`Value::write_text`] writes.
    pub fn canonical(ty: Type) -> Self {
        Self { format: (ty == Type::Blob).then(|| "hex".into()), ..Self::new(ty, Zone::default()) }
    }

    /// An error is the name of the wrong setting, and what is wrong with it.
    pub fn of_column(ty: Type, zone: Zone, column: &Column) -> Result<Self, (&'static str, String)> {
        let is_time = matches!(ty, Type::Timestamp | Type::Date | Type::Time);
        let misplaced = |setting| Err((setting, format!("`{setting}` has no meaning for a {ty} column")));
        match (column.format.as_deref(), ty) {
            (None, _) | (Some("hex" | "base64"), Type::Blob) => {}
            (Some(_), Type::Blob) => return Err(("format", "a blob's format is `hex` or `base64`".into())),
            (Some(_), _) if !is_time => return misplaced("format"),
            (Some(_), _) if column.unit.is_some() => {
                return Err(("unit", "give `unit` or `format`, not both".into()));
            }
            (Some(format), _) => time::check_format(format).map_err(|why| ("format", why))?,
        }
        if column.unit.is_some() && !is_time {
            return misplaced("unit");
        }
        match column.thousands {
            Some(_) if !matches!(ty, Type::Bigint | Type::Decimal | Type::Double) => {
                return misplaced("thousands");
            }
            Some(mark) if mark.is_alphanumeric() || matches!(mark, '+' | '-') => {
                return Err(("thousands", format!("`{mark}` cannot separate thousands")));
            }
            _ => {}
        }
        Ok(Self { ty, unit: column.unit, format: column.format.clone(), zone, thousands: column.thousands })
    }

    /// Reads text that is not from a CSV file.
    pub fn read<'a>(&self, text: &'a str) -> Result<Value<'a>, Fault> {
        self.read_field(text, None)
    }

    /// Empty text is null; so is a marker such as `N/A`, except as text or a blob.
    pub fn read_field<'a>(&self, text: &'a str, decimal_comma: Option<bool>) -> Result<Value<'a>, Fault> {
        let mut value = Value::Null;
        if text.is_empty() || self.read_usual(text, decimal_comma, &mut value) {
            return Ok(value);
        }
        self.read_any(text, decimal_comma)
    }

    /// Reads the spelling that nearly every value has. False, with `cell` untouched, for any other.
    #[inline(always)]
    pub fn read_usual<'a>(&self, text: &'a str, decimal_comma: Option<bool>, cell: &mut Value<'a>) -> bool {
        let point_is_decimal = || decimal_comma != Some(true) && self.thousands != Some('.');
        let written = match self.ty {
            Type::Text => (!text.is_empty()).then(|| cell.set(Value::Text(Cow::Borrowed(text)))),
            Type::Bigint => {
                number::short_integer(text.as_bytes()).map(|number| cell.set(Value::Bigint(number)))
            }
            Type::Decimal if point_is_decimal() => {
                Decimal::parse_short(text.as_bytes()).map(|number| cell.set(Value::Decimal(number)))
            }
            Type::Timestamp => {
                time::usual_timestamp(text.as_bytes(), self).map(|ns| cell.set(Value::Timestamp(ns)))
            }
            _ => None,
        };
        written.is_some()
    }

    /// Reads a JSON number, whose point is a decimal point whatever `thousands` says.
    pub fn read_number<'a>(&self, text: &'a str) -> Result<Value<'a>, Fault> {
        number::plain(text, text, self.ty)
    }

    /// Whether the column holds bytes as they are, so that they need not be text.
    pub fn takes_bytes(&self) -> bool {
        self.ty == Type::Blob && self.format.is_none()
    }

    /// Reads text that had to be unescaped or computed.
    pub fn read_owned(&self, text: String) -> Result<Value<'static>, Fault> {
        match self.ty {
            Type::Text if !text.is_empty() => Ok(Value::Text(text.into())),
            _ => self.read(&text).map(Value::into_owned),
        }
    }

    fn read_any<'a>(&self, written: &'a str, decimal_comma: Option<bool>) -> Result<Value<'a>, Fault> {
        let text = written.trim();
        let value = match self.ty {
            Type::Text => return Ok(written.into()),
            Type::Blob => return self.blob(written).map(Value::Blob),
            Type::Bigint | Type::Decimal | Type::Double => number::read(text, self, decimal_comma),
            Type::Timestamp | Type::Date | Type::Time => time::read(text, self, decimal_comma),
            Type::Boolean => boolean(text),
            Type::Uuid => uuid::Uuid::try_parse(text)
                .map(|uuid| Value::Uuid(uuid.into_bytes()))
                .map_err(|_| Fault::about(Reason::BadValue, text, "is not a UUID")),
        };
        value.or_else(|fault| if is_one_of(text, &NO_VALUE) { Ok(Value::Null) } else { Err(fault) })
    }

    fn blob<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>, Fault> {
        let Some(format) = self.format.as_deref() else { return Ok(text.as_bytes().into()) };
        let bytes = match format {
            "hex" => hex::decode(text.strip_prefix("0x").unwrap_or(text)).ok(),
            _ => base64::engine::general_purpose::STANDARD.decode(text).ok(),
        };
        bytes
            .map(Cow::Owned)
            .ok_or_else(|| Fault::about(Reason::BadValue, text, format_args!("is not {format}")))
    }

    /// Gives a value this reader's type, exactly or not at all, except that a double is the nearest one.
    pub fn convert<'a>(&self, value: Value<'a>) -> Result<Value<'a>, Fault> {
        match (value, self.ty) {
            (Value::Text(Cow::Borrowed(text)), _) => self.read(text),
            (Value::Text(Cow::Owned(text)), _) => self.read_owned(text),
            (value, ty) if value.ty().is_none_or(|own| own == ty) => Ok(value),
            (Value::Bigint(number), Type::Decimal) => Ok(Value::Decimal(number.into())),
            (Value::Boolean(truth), Type::Bigint) => Ok(Value::Bigint(truth.into())),
            (Value::Date(days), Type::Timestamp) => self.zone.instant(days, 0).map(Value::Timestamp),
            (Value::Timestamp(ns), Type::Date) => Ok(Value::Date(self.zone.local(ns).0)),
            (Value::Timestamp(ns), Type::Time) => Ok(Value::Time(self.zone.local(ns).1)),
            (value, _) => self.read_owned(value.to_string()),
        }
    }

    /// Whether [`Self::convert`] can succeed for values of this type.
    pub fn converts_from(&self, from: Type) -> bool {
        use Type::{Bigint, Boolean, Date, Decimal, Double, Text, Time, Timestamp};
        match (from, self.ty) {
            (Text, _) | (_, Text) | (Boolean, Bigint) | (Bigint, Boolean) => true,
            (Bigint | Decimal | Double, Bigint | Decimal | Double) => true,
            (Bigint | Decimal, Timestamp | Date | Time) => self.unit.is_some() || self.format.is_some(),
            (Date, Timestamp) | (Timestamp, Date | Time) => true,
            (from, to) => from == to,
        }
    }
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn boolean(text: &str) -> Result<Value<'static>, Fault> {
    if is_one_of(text, &["true", "t", "yes", "y", "1"]) {
        Ok(Value::Boolean(true))
    } else if is_one_of(text, &["false", "f", "no", "n", "0"]) {
        Ok(Value::Boolean(false))
    } else {
        Err(Fault::about(Reason::BadValue, text, "is not true or false"))
    }
}
