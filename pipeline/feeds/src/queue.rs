//! The queue between a feed and whatever makes its messages durable.
//!
//! It is bounded in bytes, and senders get room in the order they asked for it. Every item takes the next
//! ticket, and tickets are confirmed cumulatively, so a [`Receipt`] resolves only when its item and all
//! before it are durable. Failure is the default: once every [`Confirmer`] is gone, each unconfirmed
//! receipt is an error.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use feedlog_model::Chunk;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Semaphore, watch};

use crate::capture::Capture;

/// Charged for every item on top of its messages, so that tiny items are bounded too.
const ITEM_OVERHEAD_BYTES: usize = 256;

/// The consumer of a queue is gone. What it had not confirmed may or may not be durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the feed's output has stopped")]
pub struct Closed;

/// What a feed sends.
#[derive(Debug)]
pub enum Item {
    Messages(Chunk),
    /// Every message of this interval is ahead in the queue.
    Captured(Capture),
    /// Nothing: its receipt says that all before it is durable.
    Barrier,
}

impl Item {
    /// The memory that this item is charged for.
    pub fn size_bytes(&self) -> usize {
        match self {
            Item::Messages(chunk) => chunk.weight_bytes() + ITEM_OVERHEAD_BYTES,
            Item::Captured(_) | Item::Barrier => ITEM_OVERHEAD_BYTES,
        }
    }
}

/// An item's place in its queue, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

/// An item as the consumer receives it.
#[derive(Debug)]
pub struct Parcel {
    pub ticket: Ticket,
    pub item: Item,
}

/// Why no parcel was received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Empty {
    TimedOut,
    /// Every outlet is gone and the queue is drained.
    Finished,
}

struct Shared {
    capacity_bytes: u32,
    room: Semaphore,
    waiting: Mutex<Waiting>,
    arrived: Condvar,
}

#[derive(Default)]
struct Waiting {
    /// Each with the room that it holds.
    parcels: VecDeque<(Parcel, u32)>,
    last_ticket: u64,
    finished: bool,
}

/// A queue of about `capacity_bytes`. An item larger than that passes alone.
pub fn queue(capacity_bytes: usize) -> (Outlet, Inlet) {
    let capacity_bytes = u32::try_from(capacity_bytes.max(1)).unwrap_or(u32::MAX);
    let shared = Arc::new(Shared {
        capacity_bytes,
        room: Semaphore::new(capacity_bytes as usize),
        waiting: Mutex::default(),
        arrived: Condvar::new(),
    });
    let (confirmer, confirmed) = watch::channel(0);
    let outlet = Outlet { sending: Arc::new(Sending(shared.clone())), confirmed };
    (outlet, Inlet { shared, confirmer: Confirmer(confirmer) })
}

/// Marks the queue finished when the last outlet goes.
struct Sending(Arc<Shared>);

impl Drop for Sending {
    fn drop(&mut self) {
        self.0.waiting.lock().finished = true;
        self.0.arrived.notify_all();
    }
}

/// A feed's end of the queue.
#[derive(Clone)]
pub struct Outlet {
    sending: Arc<Sending>,
    confirmed: watch::Receiver<u64>,
}

impl Outlet {
    /// Waits for room. If the future is dropped, the chunk was not queued.
    pub async fn send(&self, chunk: Chunk) -> Result<Receipt, Closed> {
        self.send_item(Item::Messages(chunk)).await
    }

    /// [`Outlet::send`] for a plain thread.
    pub fn send_blocking(&self, chunk: Chunk) -> Result<Receipt, Closed> {
        futures::executor::block_on(self.send(chunk))
    }

    /// Waits until all that was sent so far is durable.
    pub async fn flush(&self) -> Result<(), Closed> {
        self.send_item(Item::Barrier).await?.durable().await
    }

    pub async fn send_item(&self, item: Item) -> Result<Receipt, Closed> {
        let shared = &self.sending.0;
        let charge = u32::try_from(item.size_bytes()).unwrap_or(u32::MAX).min(shared.capacity_bytes);
        shared.room.acquire_many(charge).await.map_err(|_| Closed)?.forget();
        let mut waiting = shared.waiting.lock();
        waiting.last_ticket += 1;
        let ticket = Ticket(waiting.last_ticket);
        waiting.parcels.push_back((Parcel { ticket, item }, charge));
        drop(waiting);
        shared.arrived.notify_one();
        Ok(Receipt { ticket, confirmed: self.confirmed.clone() })
    }
}

/// Proof that an item was accepted, which is less than durable.
#[derive(Debug, Clone)]
pub struct Receipt {
    ticket: Ticket,
    confirmed: watch::Receiver<u64>,
}

impl Receipt {
    /// Resolves once the item and all before it are durable. Cancel-safe.
    pub async fn durable(&mut self) -> Result<(), Closed> {
        let ticket = self.ticket.0;
        self.confirmed.wait_for(|through| *through >= ticket).await.map(drop).map_err(|_| Closed)
    }

    pub fn is_durable(&self) -> bool {
        *self.confirmed.borrow() >= self.ticket.0
    }
}

/// The consumer's end of the queue, for a plain thread. Dropping it fails every later send.
pub struct Inlet {
    shared: Arc<Shared>,
    confirmer: Confirmer,
}

impl Inlet {
    /// The next parcel, or `None` once every outlet is gone and the queue is drained.
    pub fn recv(&self) -> Option<Parcel> {
        self.take(None).ok()
    }

    pub fn recv_timeout(&self, timeout: Duration) -> Result<Parcel, Empty> {
        self.take(Some(Instant::now() + timeout))
    }

    fn take(&self, deadline: Option<Instant>) -> Result<Parcel, Empty> {
        let mut waiting = self.shared.waiting.lock();
        loop {
            if let Some((parcel, charge)) = waiting.parcels.pop_front() {
                drop(waiting);
                self.shared.room.add_permits(charge as usize);
                return Ok(parcel);
            }
            match deadline {
                _ if waiting.finished => return Err(Empty::Finished),
                Some(deadline) if Instant::now() >= deadline => return Err(Empty::TimedOut),
                Some(deadline) => drop(self.shared.arrived.wait_until(&mut waiting, deadline)),
                None => self.shared.arrived.wait(&mut waiting),
            }
        }
    }

    pub fn confirmer(&self) -> Confirmer {
        self.confirmer.clone()
    }

    pub fn queued_bytes(&self) -> usize {
        self.capacity_bytes() - self.shared.room.available_permits()
    }

    pub fn capacity_bytes(&self) -> usize {
        self.shared.capacity_bytes as usize
    }

    /// Whether every outlet is gone. Parcels may still be waiting.
    pub fn is_finished(&self) -> bool {
        self.shared.waiting.lock().finished
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.shared.room.close();
    }
}

/// Tells a feed what is durable.
#[derive(Debug, Clone)]
pub struct Confirmer(watch::Sender<u64>);

impl Confirmer {
    /// Declares this ticket's item, and all before it, durable.
    pub fn confirm_through(&self, ticket: Ticket) {
        self.0.send_if_modified(|through| {
            let advanced = ticket.0 > *through;
            *through = ticket.0.max(*through);
            advanced
        });
    }
}
