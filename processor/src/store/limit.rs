//! A limit on how many things happen at once, which can change while they do. First come, first served.

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) struct Limit {
    permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    size: usize,
    /// Permits that are out and will not come back, because the limit was lowered.
    owed: usize,
}

pub(crate) struct Permit<'a>(&'a Limit);

impl Limit {
    pub fn new(size: usize) -> Self {
        Self { permits: Semaphore::new(size), state: Mutex::new(State { size, owed: 0 }) }
    }

    pub async fn enter(&self) -> Permit<'_> {
        self.permits.acquire().await.expect("the semaphore is never closed").forget();
        Permit(self)
    }

    pub fn size(&self) -> usize {
        self.state.lock().size
    }

    pub fn in_use(&self) -> usize {
        let state = self.state.lock();
        (state.size + state.owed).saturating_sub(self.permits.available_permits())
    }

    pub fn resize(&self, size: usize) {
        let mut state = self.state.lock();
        let existing = state.size + state.owed;
        self.permits.add_permits(size.saturating_sub(existing));
        let excess = existing.saturating_sub(size);
        *state = State { size, owed: excess - self.permits.forget_permits(excess) };
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        match state.owed {
            0 => self.0.permits.add_permits(1),
            _ => state.owed -= 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::Limit;

    #[test]
    fn a_lowered_limit_holds_once_the_permits_come_back() {
        let limit = Limit::new(3);
        let mut held: Vec<_> = (0..3).map(|_| limit.enter().now_or_never().unwrap()).collect();
        limit.resize(1);
        held.truncate(1);
        assert!(limit.enter().now_or_never().is_none());
        limit.resize(2);
        held.extend(limit.enter().now_or_never());
        assert_eq!((held.len(), limit.in_use()), (2, 2));
        assert!(limit.enter().now_or_never().is_none());
    }
}
