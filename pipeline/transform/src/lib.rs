//! Messages to rows: decoders, columns, expressions and users' steps. Nothing here does I/O.
//!
//! [`Plan::compile`] checks a pipeline's tables once. Each worker then makes a [`Transformer`] and
//! gives it messages, and the rows, rejections and sequence numbers go to its [`Sink`].

mod decode;
pub mod element;
mod expr;
mod fault;
mod plan;
mod read;
mod run;
mod schema;
mod sink;
mod step;
mod value;

pub use fault::{Fault, Reason};
pub use feedlog_model::config::Type;
pub use plan::{Plan, RestColumns};
pub use run::{Batch, Transformer};
pub use schema::{ColumnSchema, Identity, SequenceColumns, TableSchema};
pub use sink::{Covered, Reject, Sink, Unwanted};
pub use step::{Emitter, Row, Step, StepError, StepFailure, Steps};
pub use value::{Decimal, JsonRows, MAX_DIGITS, Rounding, Value};
