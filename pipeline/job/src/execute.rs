//! A job from its first chunk to its published files.
//!
//! A feed hears that a chunk is done once its rows are written, in order. That is all "durable" means
//! here: the file is neither synced nor named until the job ends.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use feedlog_feeds::{Confirmer, Item, Ticket};
use feedlog_transform::Plan;
use parking_lot::Mutex;

use crate::files::OpenOutput;
use crate::inputs::{self, Delivery, Input};
use crate::ordered::InOrder;
use crate::prepare::{self, Prepared};
use crate::worker::{Results, Table, Worker};
use crate::{Job, JobError, Rejected, Summary, rejects};

/// For rows that wait to be sorted, over all threads and tables.
const SORT_BYTES: usize = 64 << 20;
/// One thread's share. Smaller runs are too many to merge; larger ones sort slower, out of cache.
const RUN_BYTES: std::ops::RangeInclusive<usize> = 1 << 20..=8 << 20;
/// How soon a worker with nothing to do notices that another has failed.
const IDLE_CHECK: Duration = Duration::from_millis(100);

/// What the results of chunks are written to, one chunk at a time.
struct Written {
    /// Like the tables: the plan's, and then the rejects.
    outputs: Vec<Option<OpenOutput>>,
    first_rejected: Vec<Rejected>,
}

/// Why the workers ended before the feeds did.
enum Halt {
    Failed(JobError),
    /// Every table went to a pipe, and every reader has left.
    Unread,
}

impl From<JobError> for Halt {
    fn from(error: JobError) -> Self {
        Self::Failed(error)
    }
}

pub(crate) fn execute(mut job: Job) -> Result<Summary, JobError> {
    let Prepared { plan, inputs, mut feeds, queues } = prepare::prepare(&mut job)?;
    let is_live = inputs.iter().any(Input::is_live);
    let sizes = inputs.iter().flat_map(|input| &input.found).flat_map(|file| &file.metadata);
    job.advance(|progress| progress.total_bytes = (!is_live).then(|| sizes.map(|file| file.len()).sum()));

    let tables = prepare::tables(&job, &plan).map_err(|error| feeds.failure().unwrap_or(error))?;
    let (rejects, table_files) = (tables.last().into_iter().flatten(), &tables[..plan.tables().len()]);
    let outputs = table_files.iter().map(|table| table.as_ref().map(OpenOutput::create).transpose());
    let outputs = outputs.chain(rejects.map(|table| Ok(Some(OpenOutput::on_demand(table)))));
    let written =
        Mutex::new(Written { outputs: outputs.collect::<Result<_, _>>()?, first_rejected: Vec::new() });

    let outcome = match transform_all(&job, &plan, &inputs, &tables, inputs::join(queues)?, &written) {
        Ok(()) => feeds.outcome().and_then(|()| match inputs.iter().any(Input::was_cut_short) {
            true => Err(JobError::Stopped),
            false => Ok(()),
        }),
        Err(Halt::Unread) => Ok(()),
        Err(Halt::Failed(error)) => Err(error),
    };
    drop(feeds);

    let Written { mut outputs, first_rejected } = written.into_inner();
    if is_live {
        let files: Vec<_> =
            outputs.iter_mut().flatten().filter_map(OpenOutput::keep_if_unpublished).collect();
        let finished = finish(&job, tables, &mut outputs, || false);
        outcome.and(finished).map_err(|error| match files.is_empty() {
            true => error,
            false => JobError::Partial { files, source: error.into() },
        })?;
    } else {
        outcome?;
        finish(&job, tables, &mut outputs, || job.stop.is_cancelled())?;
    }

    let rows = plan.tables().iter().zip(&outputs);
    let tables =
        rows.filter_map(|(table, output)| Some((table.name.clone(), output.as_ref()?.rows))).collect();
    // Files can be made again after a power cut. A recording cannot, so it is worth the wait for the disk.
    outputs.into_iter().flatten().try_for_each(|output| output.publish(is_live))?;
    let progress = job.advance(|progress| progress.is_sorting = false);
    if progress.rejected == 0 && job.rejects_file.is_file() {
        // It would tell of an earlier run, whose outputs have just been replaced.
        std::fs::remove_file(&job.rejects_file).ok();
    }
    let rejects_file = (progress.rejected > 0).then_some(job.rejects_file);
    Ok(Summary { progress, tables, rejects_file, first_rejected })
}

fn transform_all(
    job: &Job,
    plan: &Arc<Plan>,
    inputs: &[Input],
    tables: &[Option<Table>],
    deliveries: Receiver<Delivery>,
    written: &Mutex<Written>,
) -> Result<(), Halt> {
    let sorted_tables = tables.iter().flatten().filter(|table| table.sorter.is_some()).count();
    let run_bytes =
        (SORT_BYTES / (job.threads * sorted_tables).max(1)).clamp(*RUN_BYTES.start(), *RUN_BYTES.end());
    let next_number = Mutex::new(0..);
    let next = || {
        let mut numbers = next_number.lock();
        deliveries.recv_timeout(IDLE_CHECK).map(|delivery| (numbers.next().unwrap_or(u64::MAX), delivery))
    };
    let pass_on = |(results, confirmer, ticket): (Results, Confirmer, Ticket)| {
        written.lock().append(results, job, inputs)?;
        confirmer.confirm_through(ticket);
        Ok::<_, Halt>(())
    };
    let results = InOrder::new();
    results.run(job.threads, || {
        let mut worker = Worker::new(plan, tables, run_bytes)?;
        let mut work = || {
            while !results.is_abandoned() {
                let (number, (parcel, confirmer)) = match next() {
                    Ok(delivery) => delivery,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => break,
                };
                let result = match parcel.item {
                    Item::Messages(chunk) => worker.process(number, &chunk)?,
                    Item::Captured(_) | Item::Barrier => Results::default(),
                };
                let bytes = result.bytes();
                results.submit(number, (result, confirmer, parcel.ticket), bytes, pass_on)?;
            }
            Ok::<_, Halt>(())
        };
        // Steps are torn down however the work ended.
        let worked = work();
        worked.and(worker.finish().map_err(Halt::from))
    })
}

impl Written {
    fn append(&mut self, results: Results, job: &Job, inputs: &[Input]) -> Result<(), Halt> {
        for ((rows, block), output) in results.rows.into_iter().zip(&mut self.outputs) {
            let Some(output) = output else { continue };
            output.rows += rows;
            block.map_or(Ok(()), |block| output.append(block))?;
        }
        let room = rejects::SHOWN - self.first_rejected.len();
        self.first_rejected.extend(results.first_rejected.into_iter().take(room));
        let (tables, rejects) = self.outputs.split_at(self.outputs.len() - 1);
        let rows = |outputs: &[Option<OpenOutput>]| outputs.iter().flatten().map(|output| output.rows).sum();
        job.advance(|progress| {
            progress.read_bytes = inputs.iter().map(Input::read_bytes).sum();
            progress.messages += results.messages;
            (progress.rows, progress.rejected) = (rows(tables), rows(rejects));
        });
        if tables.iter().flatten().all(OpenOutput::is_unread) { Err(Halt::Unread) } else { Ok(()) }
    }
}

/// Finishes every output that can be, and returns the first failure.
fn finish(
    job: &Job,
    tables: Vec<Option<Table>>,
    outputs: &mut [Option<OpenOutput>],
    is_stopped: impl Fn() -> bool + Sync,
) -> Result<(), JobError> {
    job.advance(|progress| progress.is_sorting = tables.iter().flatten().any(|table| table.sorter.is_some()));
    let pairs = tables.into_iter().flatten().zip(outputs.iter_mut().flatten());
    pairs.map(|(table, output)| output.finish(table, job.threads, &is_stopped)).fold(Ok(()), Result::and)
}
