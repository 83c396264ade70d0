//! Users' own Rust code between a table's mapping and storage.
//!
//! A table that names a `step` hands each of its rows to it, and only what the step emits is stored.
//! Messages are spread over workers and may be processed again, so what a step emits should depend
//! on the row alone.

use std::collections::HashMap;
use std::sync::Arc;

use feedlog_model::Message;

pub use crate::run::Emitter;
use crate::{TableSchema, Value};

/// Any error of a step's own.
pub type StepError = Box<dyn std::error::Error + Send + Sync>;

/// One worker's instance of a step. A closure with the arguments of [`Step::row`] is one too.
pub trait Step: Send {
    /// Takes a row that passed `where`. An error rejects that row and withdraws what this call
    /// emitted. A panic rejects the whole message.
    fn row(&mut self, row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError>;

    /// Called once, after the worker's last row.
    fn finish(&mut self) -> Result<(), StepError> {
        Ok(())
    }
}

impl<F: FnMut(Row<'_>, &mut Emitter<'_>) -> Result<(), StepError> + Send> Step for F {
    fn row(&mut self, row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
        self(row, out)
    }
}

/// The row that a step is given.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub table: &'a TableSchema,
    /// One for each of the table's stored columns.
    pub values: &'a [Value<'a>],
    pub message: &'a Message<'a>,
}

impl<'a> Row<'a> {
    /// The value of a column; an error if the table has none of that name.
    pub fn get(&self, column: &str) -> Result<&'a Value<'a>, StepError> {
        let unknown = || format!("the table `{}` has no column `{column}`", self.table.name);
        Ok(&self.values[self.table.column(column).ok_or_else(unknown)?])
    }
}

pub(crate) type SetUp = Arc<dyn Fn() -> Result<Box<dyn Step>, StepError> + Send + Sync>;

/// The steps that a program offers to pipeline files, by name.
#[derive(Clone, Default)]
pub struct Steps(pub(crate) HashMap<String, SetUp>);

impl Steps {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step. `set_up` is called once per worker and table.
    pub fn with<S: Step + 'static>(
        mut self,
        name: impl Into<String>,
        set_up: impl Fn() -> Result<S, StepError> + Send + Sync + 'static,
    ) -> Self {
        self.0.insert(name.into(), Arc::new(move || Ok(Box::new(set_up()?))));
        self
    }

    /// Adds a step that needs no set-up. Each worker gets a clone.
    pub fn with_fn(
        self,
        name: impl Into<String>,
        step: impl FnMut(Row<'_>, &mut Emitter<'_>) -> Result<(), StepError> + Clone + Send + Sync + 'static,
    ) -> Self {
        self.with(name, move || Ok(step.clone()))
    }
}

impl std::fmt::Debug for Steps {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A step that could not be set up or torn down.
#[derive(Debug, thiserror::Error)]
#[error("the step `{step}` failed to {stage}: {cause}")]
pub struct StepFailure {
    pub step: String,
    /// `start` or `finish`.
    pub stage: &'static str,
    pub cause: StepError,
}
