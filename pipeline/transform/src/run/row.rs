//! Computes one row, and says what it covers.

use feedlog_model::{Message, Origin};
use smallvec::SmallVec;

use crate::decode::{Fields, utf8};
use crate::fault::{Fault, Reason};
use crate::plan::{Envelope, Mapping, Source};
use crate::read::Reader;
use crate::{Covered, Plan, Reject, SequenceColumns, Sink, Type, Unwanted, Value};

/// The column that failed, if one did, and why.
type Failure = (Option<usize>, Fault);

/// What it takes to make the rows of one mapping.
#[derive(Clone, Copy)]
pub(super) struct Maker<'a> {
    pub plan: &'a Plan,
    pub table: usize,
    pub mapping: &'a Mapping,
    pub message: &'a Message<'a>,
}

impl<'a> Maker<'a> {
    /// Gives the sink the row, or why there is none. False if it is rejected.
    ///
    /// `values` has room for all of the mapping's columns, and holds those that a step gave.
    #[inline(always)]
    pub fn make(
        self,
        fields: &impl Fields<'a>,
        values: &mut [Value<'a>],
        path: &[u8],
        sink: &mut impl Sink,
    ) -> bool {
        let schema = &self.plan.tables()[self.table];
        let counts = matches!(schema.sequence, Some(SequenceColumns::Counter(_)));
        match self.compute(fields, values) {
            Ok(true) => {
                sink.row(self.table, &values[..schema.columns.len()], path);
                if counts {
                    self.cover(values, sink);
                }
            }
            Ok(false) => {
                sink.unwanted(Unwanted::Where { table: self.table });
                if counts {
                    self.cover_without_row(fields, values, sink);
                }
            }
            Err(failure) => {
                sink.reject(self.reject(path, failure));
                return false;
            }
        }
        true
    }

    #[cold]
    pub fn reject(self, path: &[u8], (column, fault): Failure) -> Reject {
        Reject::row(self.table, path, column.map(|column| self.mapping.columns[column].name.as_str()), fault)
    }

    /// Reports the numbers of a row that `where` dropped, or of a whole message. Numbers that cannot
    /// be read stay a gap.
    pub fn cover_without_row(self, fields: &impl Fields<'a>, values: &mut [Value<'a>], sink: &mut impl Sink) {
        if self.fill(&self.mapping.coverage, fields, values).is_ok() {
            self.cover(values, sink);
        }
    }

    /// False if `where` drops the row.
    #[inline(always)]
    fn compute(self, fields: &impl Fields<'a>, values: &mut [Value<'a>]) -> Result<bool, Failure> {
        let mapping = self.mapping;
        if let Some(filter) = &mapping.filter {
            self.fill(&mapping.before_filter, fields, values)?;
            let in_where = |fault: Fault| (None, Fault::new(fault.reason(), format!("in `where`: {fault}")));
            if filter.truth(values).map_err(in_where)? != Some(true) {
                return Ok(false);
            }
        }
        self.fill(&mapping.after_filter, fields, values)?;
        if !mapping.required.is_empty() {
            self.check_key(values)?;
        }
        Ok(true)
    }

    fn check_key(self, values: &[Value<'a>]) -> Result<(), Failure> {
        let schema = &self.plan.tables()[self.table];
        if let Some(column) = self.mapping.required.iter().find(|column| values[**column].is_null()) {
            let why = "has no value, and a row needs its key, time, id and sequence; \
                       if such messages are no rows of this table, leave them out with `match`";
            return Err((Some(*column), Fault::new(Reason::Missing, why)));
        }
        if schema.time.is_some() && schema.time_ns(values).is_none() {
            return Err((schema.time, crate::read::out_of_time_range()));
        }
        if let Some(SequenceColumns::Range { first, last }) = schema.sequence
            && values[first] > values[last]
        {
            let why = format!("the range starts at {}, after its end at {}", values[first], values[last]);
            return Err((Some(first), Fault::new(Reason::BadValue, why)));
        }
        if self.mapping.needs_minted_id && !self.message.id.is_minted() {
            let why = "the table's key or time comes from `$received` or `$host`, but this message has an id of its own \
                       (from an Idempotency-Key or a file), so a second copy would become a second row";
            return Err((None, Fault::new(Reason::Identity, why)));
        }
        Ok(())
    }

    #[inline(always)]
    fn fill(
        self,
        order: &[usize],
        fields: &impl Fields<'a>,
        values: &mut [Value<'a>],
    ) -> Result<(), Failure> {
        for &position in order {
            let column = &self.mapping.columns[position];
            // The usual cases are written straight into their cell, since copying a value costs as much as reading it.
            match &column.source {
                Source::Field(field) => {
                    if let Some(text) = fields.plain(*field)
                        && column.reader.read_usual(text, fields.decimal_comma(), &mut values[position])
                    {
                        column.check_scale(&values[position]).map_err(|fault| (Some(position), fault))?;
                        continue;
                    }
                }
                Source::Expr(expr) => {
                    if let Some(number) = expr.usual_bigint(values) {
                        values[position].set(Value::Bigint(number));
                        continue;
                    }
                }
                _ => {}
            }
            self.fill_one(position, fields, values).map_err(|fault| (Some(position), fault))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn fill_one(
        self,
        position: usize,
        fields: &impl Fields<'a>,
        values: &mut [Value<'a>],
    ) -> Result<(), Fault> {
        let column = &self.mapping.columns[position];
        values[position] = match &column.source {
            Source::Field(field) => fields.read(*field, &column.reader)?,
            Source::Expr(expr) => expr.eval(values)?,
            Source::Given => column.reader.convert(std::mem::take(&mut values[position]))?,
            source => read(source, &column.reader, fields, self.message)?,
        };
        if values[position].is_null() || values[position].as_str() == Some("") {
            values[position] = column.default.as_ref().map_or(Value::Null, Value::borrowed);
        }
        column.check_scale(&values[position])
    }

    pub fn cover(self, values: &[Value<'a>], sink: &mut impl Sink) {
        let (schema, epochs) = (&self.plan.tables()[self.table], &self.plan.tables[self.table].epochs);
        let Some(sequence) = schema.sequence else { return };
        let [Some(start), Some(last)] = sequence.both().map(|column| values[column].as_i64()) else { return };
        let first = match sequence {
            SequenceColumns::Counter(_) | SequenceColumns::Range { .. } => start,
            SequenceColumns::Chain { .. } if (0..last).contains(&start) => start + 1,
            // A snapshot, a heartbeat or a restart vouches for nothing before its own number.
            SequenceColumns::Chain { .. } => last,
        };
        let copied: SmallVec<[Value<'_>; 4]>;
        let key = match schema.key[..] {
            [only] => &values[only..=only],
            _ => {
                copied = schema.key.iter().map(|column| values[*column].borrowed()).collect();
                &copied
            }
        };
        let time_ns = schema.time_ns(values);
        let is_known = time_ns.is_some() == schema.time.is_some()
            && !key.iter().chain(epochs.column().map(|column| &values[column])).any(Value::is_null);
        if is_known && first <= last {
            let epoch = epochs.of(values, time_ns.unwrap_or(0));
            sink.covered(Covered { table: self.table, key, epoch, first, last, time_ns });
        }
    }
}

/// The value of a field, a fact of the envelope or a constant.
pub(super) fn read<'a>(
    source: &'a Source,
    reader: &Reader,
    fields: &impl Fields<'a>,
    message: &Message<'a>,
) -> Result<Value<'a>, Fault> {
    let context = message.context;
    reader.convert(match source {
        Source::Field(field) => return fields.read(*field, reader),
        Source::Constant(value) => value.borrowed(),
        Source::Expr(_) | Source::Given => Value::Null,
        Source::Envelope(fact) => match fact {
            Envelope::Raw if reader.takes_bytes() => Value::Blob(message.bytes.into()),
            Envelope::Raw => utf8(message.bytes, "; make the column a blob")?.into(),
            Envelope::Received => Value::Timestamp(message.received_ns),
            Envelope::Feed => context.feed.as_str().into(),
            Envelope::Id if reader.ty == Type::Blob => Value::Blob(message.id.as_bytes().to_vec().into()),
            Envelope::Id => message.id.to_string().into(),
            Envelope::Host => context.host.as_str().into(),
            Envelope::Source => context.source.as_str().into(),
            Envelope::Index => Value::Bigint(fields.index() as i64),
            Envelope::Key => fields.key().into(),
            Envelope::Requested(part) => match &context.origin {
                Origin::Backfill { key, .. } => {
                    Value::parse(key.get(*part).map_or("", String::as_str), reader.ty)?
                }
                _ => Value::Null,
            },
        },
    })
}
