//! A job's open outputs. None gets its name until all are written.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::JobError;
use crate::worker::Table;
use crate::write::{Block, Destination, Encoding, Output, Target};

pub(crate) struct OpenOutput {
    destination: Destination,
    encoding: Encoding,
    state: State,
    pub rows: u64,
}

enum State {
    /// Not created until it has a row.
    Unneeded,
    Open(Output),
    /// Its reader has gone, as `head` does. That is no error.
    Unread,
    Written(Target),
}

impl OpenOutput {
    pub fn create(table: &Table) -> Result<Self, JobError> {
        let mut output = Self::on_demand(table);
        output.open()?;
        Ok(output)
    }

    pub fn on_demand(table: &Table) -> Self {
        Self {
            destination: table.destination.clone(),
            encoding: table.encoding.clone(),
            state: State::Unneeded,
            rows: 0,
        }
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.state, State::Unread)
    }

    fn open(&mut self) -> Result<(), JobError> {
        let created =
            Output::create(&self.destination, &self.encoding).map(|output| self.state = State::Open(output));
        self.settle(created)
    }

    fn settle(&mut self, result: io::Result<()>) -> Result<(), JobError> {
        match result {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.state = State::Unread,
            other => other.map_err(self.destination.failed())?,
        }
        Ok(())
    }

    pub fn append(&mut self, block: Block) -> Result<(), JobError> {
        if let State::Unneeded = self.state {
            self.open()?;
        }
        let State::Open(output) = &mut self.state else { return Ok(()) };
        let appended = output.append(block);
        self.settle(appended)
    }

    /// Writes the table's sorted rows, if it is sorted, and whatever ends the format.
    pub fn finish(
        &mut self,
        table: Table,
        threads: usize,
        is_stopped: impl Fn() -> bool + Sync,
    ) -> Result<(), JobError> {
        let State::Open(output) = &mut self.state else { return Ok(()) };
        if let Some(sorter) = table.sorter {
            let output = Mutex::new(output);
            let sorted =
                sorter.finish(threads, &table.encoding, &is_stopped, |block| output.lock().append(block));
            if is_stopped() {
                return Err(JobError::Stopped);
            }
            self.settle(sorted)?;
        }
        let State::Open(output) = std::mem::replace(&mut self.state, State::Unread) else { return Ok(()) };
        let finished = output.finish().map(|target| self.state = State::Written(target));
        self.settle(finished)
    }

    /// Makes a file that has rows outlast a failure, and gives its temporary name.
    pub fn keep_if_unpublished(&mut self) -> Option<PathBuf> {
        let (State::Open(output), 1..) = (&mut self.state, self.rows) else { return None };
        output.target().keep_if_unpublished()
    }

    pub fn publish(self, syncs: bool) -> Result<(), JobError> {
        let State::Written(target) = self.state else { return Ok(()) };
        let synced = if syncs { target.sync() } else { Ok(()) };
        Ok(synced.and_then(|()| target.publish()).map_err(self.destination.failed())?)
    }
}
