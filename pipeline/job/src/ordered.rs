//! Lets threads finish numbered pieces of work in any order, and passes the results on in theirs.
//!
//! No thread is set aside for that: whichever hands in the result that is due passes on all that are
//! ready. The results that wait are bounded in bytes.

use std::collections::BTreeMap;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// How much may wait behind a slow piece before the threads that are ahead stop.
const WAITING_BYTES: usize = 8 << 20;
/// Charged for every result, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 1024;

pub(crate) struct InOrder<T> {
    state: Mutex<State<T>>,
    advanced: Condvar,
}

struct State<T> {
    /// It moves on only after its result has been passed on, so one thread at a time does that.
    due: u64,
    waiting: BTreeMap<u64, (T, usize)>,
    waiting_bytes: usize,
    is_abandoned: bool,
}

impl<T> InOrder<T> {
    pub fn new() -> Self {
        let state = State { due: 0, waiting: BTreeMap::new(), waiting_bytes: 0, is_abandoned: false };
        Self { state: Mutex::new(state), advanced: Condvar::new() }
    }

    /// Hands in result `number`, counting from 0, and calls `pass_on` for each result whose turn has come.
    pub fn submit<E>(
        &self,
        number: u64,
        result: T,
        bytes: usize,
        mut pass_on: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut state = self.state.lock();
        state.waiting.insert(number, (result, bytes + OVERHEAD_BYTES));
        state.waiting_bytes += bytes + OVERHEAD_BYTES;
        loop {
            let due = state.due;
            let Some((result, bytes)) = state.waiting.remove(&due) else { break };
            MutexGuard::unlocked(&mut state, || pass_on(result))?;
            state.due += 1;
            state.waiting_bytes -= bytes;
            self.advanced.notify_all();
        }
        self.advanced
            .wait_while(&mut state, |state| state.waiting_bytes > WAITING_BYTES && !state.is_abandoned);
        Ok(())
    }

    /// Runs `work` on `threads` threads. When one fails or panics its result will never come, so the others
    /// are released: they must then stop, which [`Self::is_abandoned`] tells them.
    pub fn run<E: Send>(&self, threads: usize, work: impl Fn() -> Result<(), E> + Sync) -> Result<(), E>
    where
        T: Send,
    {
        struct Abandon<'a, T>(&'a InOrder<T>);
        impl<T> Drop for Abandon<'_, T> {
            fn drop(&mut self) {
                self.0.state.lock().is_abandoned = true;
                self.0.advanced.notify_all();
            }
        }
        let guarded = || {
            let unless_done = Abandon(self);
            work().map(|()| std::mem::forget(unless_done))
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(guarded)).collect();
            let own = guarded();
            let others = others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            others.fold(own, Result::and)
        })
    }

    pub fn is_abandoned(&self) -> bool {
        self.state.lock().is_abandoned
    }
}
