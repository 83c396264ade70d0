//! The one path from a message to its rows: pick the route, decode, and fill each input's table.

mod emit;
mod inputs;
mod row;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use feedlog_model::config::Format;
use feedlog_model::csv::Splitter;
use feedlog_model::{Context, Message, Origin};

pub use emit::Emitter;

use self::emit::{Held, Stepping};
use self::inputs::Job;
use crate::decode::csv::Binding;
use crate::decode::tree::Tree;
use crate::decode::{NoFields, fix, json};
use crate::fault::{Fault, Reason};
use crate::plan::Route;
use crate::{Plan, Reject, Sink, Step, StepError, StepFailure, Unwanted};

/// One worker's state: its instances of the steps, and room that is reused from message to message.
pub struct Transformer {
    plan: Arc<Plan>,
    /// By table.
    steps: Vec<Option<Box<dyn Step>>>,
    held: Held,
    decoders: Decoders,
}

#[derive(Default)]
struct Decoders {
    tree: Tree,
    tags: Vec<fix::Tagged>,
    splitter: Splitter,
    /// The route and layout of the latest CSV record.
    binding: Option<(usize, Binding)>,
    path: Vec<u8>,
}

impl Transformer {
    /// Sets up the steps.
    pub fn new(plan: Arc<Plan>) -> Result<Self, StepFailure> {
        let mut new = Self { plan, steps: Vec::new(), held: Held::default(), decoders: Decoders::default() };
        for table in &new.plan.tables {
            let step = table.step.as_ref().map(|(name, set_up)| guarded(name, "start", &**set_up));
            new.steps.push(step.transpose()?);
        }
        Ok(new)
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Gives the sink everything that comes of one message.
    pub fn apply(&mut self, message: &Message<'_>, sink: &mut impl Sink) {
        self.batch(message.context).apply(message, sink);
    }

    /// For many messages of one connection or file, whose route and CSV columns are then found once.
    pub fn batch<'b>(&'b mut self, context: &'b Context) -> Batch<'b> {
        let backfill_of = match &context.origin {
            Origin::Backfill { table, .. } => Some(self.plan.table(table).unwrap_or(usize::MAX)),
            _ => None,
        };
        let route = self
            .plan
            .routes
            .iter()
            .position(|route| route.backfill_of == backfill_of && route.feed == context.feed);
        if let Some(route) = route.filter(|route| self.plan.routes[*route].format == Format::Csv) {
            let Route { csv, keeps_rest, .. } = &self.plan.routes[route];
            let bound = &mut self.decoders.binding;
            if bound
                .as_ref()
                .is_none_or(|(known, bound)| *known != route || Some(&bound.layout) != context.csv.as_ref())
            {
                *bound = context.csv.as_ref().map(|layout| (route, Binding::new(layout, csv, *keeps_rest)));
            }
        }
        Batch { transformer: self, context, route }
    }

    /// Tears down every step, and gives the first failure. Dropping does the same without a report.
    pub fn finish(mut self) -> Result<(), StepFailure> {
        self.tear_down()
    }

    fn tear_down(&mut self) -> Result<(), StepFailure> {
        let mut outcome = Ok(());
        for (step, table) in self.steps.drain(..).zip(&self.plan.tables) {
            if let (Some(mut step), Some((name, _))) = (step, &table.step) {
                outcome = outcome.and(guarded(name, "finish", || step.finish()));
            }
        }
        outcome
    }
}

impl Drop for Transformer {
    fn drop(&mut self) {
        // Whoever wants the outcome calls `finish`.
        self.tear_down().ok();
    }
}

/// A [`Transformer`] that is ready for the messages of one context.
pub struct Batch<'b> {
    transformer: &'b mut Transformer,
    context: &'b Context,
    route: Option<usize>,
}

impl Batch<'_> {
    /// As [`Transformer::apply`].
    #[inline]
    pub fn apply(&mut self, message: &Message<'_>, sink: &mut impl Sink) {
        if !std::ptr::eq(message.context, self.context) {
            return self.apply_foreign(message, sink);
        }
        if let Some(why) = &message.context.refused {
            return sink.reject(Reject::message(Fault::new(Reason::Refused, why)));
        }
        let Transformer { plan, steps, held, decoders } = &mut *self.transformer;
        let Some(route) =
            self.route.map(|route| &plan.routes[route]).filter(|route| !route.inputs.is_empty())
        else {
            return sink.unwanted(Unwanted::NoMatch);
        };
        if is_ignored(route, message.bytes) {
            return sink.unwanted(Unwanted::Ignored);
        }
        let job = Job { plan, route, message };
        if !route.has_steps {
            return decoders.run(job, sink);
        }
        held.clear();
        let mut stepping = Stepping::new(plan, steps, held, message);
        match catch_unwind(AssertUnwindSafe(|| decoders.run(job, &mut stepping))) {
            Ok(()) => held.release(sink),
            Err(panic) => {
                let detail = format!("a step panicked: {:?}", panic_text(&*panic));
                sink.reject(Reject::message(Fault::new(Reason::Panic, detail)));
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn apply_foreign(&mut self, message: &Message<'_>, sink: &mut impl Sink) {
        self.transformer.apply(message, sink);
        self.transformer.batch(self.context);
    }
}

impl Decoders {
    #[inline]
    fn run(&mut self, job: Job<'_>, sink: &mut impl Sink) {
        let Self { tree, tags, splitter, binding, path } = self;
        let bytes = job.message.bytes;
        let outcome = match job.route.format {
            Format::Json => {
                json::decode(bytes, &job.route.shape, tree).map(|message| job.nested(message, path, sink))
            }
            Format::Csv => match binding {
                Some((_, binding)) => binding.decode(bytes, splitter).map(|record| job.flat(&record, sink)),
                None => Err(Fault::new(
                    Reason::Shape,
                    "this CSV record came without its columns; set `csv: { names: [...] }`",
                )),
            },
            Format::Fix => fix::decode(bytes, &job.route.shape, tags, tree)
                .map(|message| job.nested(message, path, sink)),
            Format::Raw => {
                job.flat(&NoFields, sink);
                Ok(())
            }
        };
        if let Err(fault) = outcome {
            sink.reject(Reject::message(fault));
        }
    }
}

#[inline]
fn is_ignored(route: &Route, bytes: &[u8]) -> bool {
    let listed = || {
        str::from_utf8(bytes.trim_ascii())
            .is_ok_and(|text| route.ignore.iter().any(|pattern| pattern.fits(text)))
    };
    (route.format != Format::Raw && bytes.trim_ascii_start().is_empty())
        || (!route.ignore.is_empty() && listed())
}

fn guarded<T>(
    step: &str,
    stage: &'static str,
    work: impl FnOnce() -> Result<T, StepError>,
) -> Result<T, StepFailure> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let outcome = outcome.unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_text(&*panic)).into()));
    outcome.map_err(|cause| StepFailure { step: step.to_owned(), stage, cause })
}

fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
