//! Runs one feed, and plays its host.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use feedlog_feeds::*;
use feedlog_model::{Context, MessageId, Pipeline};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Long enough to say that something will not happen.
pub const A_WHILE: Duration = Duration::from_millis(300);
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("waited in vain")
}

pub async fn never(future: impl Future<Output: std::fmt::Debug>) {
    tokio::time::timeout(A_WHILE, future).await.unwrap_err();
}

pub async fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let looking = async {
        loop {
            match look() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    };
    soon(looking).await
}

#[derive(Default)]
pub struct Events(pub Mutex<Vec<Event>>);

impl Observer for Events {
    fn observe(&self, _: &str, event: &Event) {
        self.0.lock().push(event.clone());
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Got {
    pub text: String,
    pub id: MessageId,
    pub context: Context,
}

pub fn texts(messages: &[Got]) -> Vec<&str> {
    messages.iter().map(|message| message.text.as_str()).collect()
}

pub fn pipeline(yaml: &str) -> Pipeline {
    Pipeline::parse(&format!("limits: {{ message: 2000B }}\nfeeds:\n  f: {{ {yaml} }}"), "test.yaml").unwrap()
}

pub struct Rig {
    pub host: Host,
    pub events: Arc<Events>,
    pub captures: Vec<Capture>,
    inlet: Inlet,
    taken: Ticket,
    messages: Vec<Got>,
    running: JoinHandle<Result<(), FeedError>>,
}

impl Rig {
    /// Runs the feed `f` with these settings. Messages may have 2000 bytes.
    pub fn start(yaml: &str) -> Self {
        Self::start_with(yaml, |_| ())
    }

    pub fn start_with(yaml: &str, change: impl FnOnce(&mut Host)) -> Self {
        let pipeline = pipeline(yaml);
        Self::run(&pipeline, configured(&pipeline, &pipeline.feeds["f"]).unwrap().unwrap(), change)
    }

    pub fn run(pipeline: &Pipeline, source: Arc<dyn Source>, change: impl FnOnce(&mut Host)) -> Self {
        let (mut host, events) = (Host::new(pipeline, CancellationToken::new()), Arc::new(Events::default()));
        change(&mut host);
        host.observer = events.clone();
        let ((outlet, inlet), runner) = (queue(pipeline.feeds["f"].queue.0), host.clone());
        let running = tokio::spawn(async move { runner.run("f", source, outlet).await });
        Self { host, events, captures: Vec::new(), inlet, taken: Ticket(0), messages: Vec::new(), running }
    }

    /// Takes what is in the queue, and returns how many messages wait to be looked at.
    pub fn pull(&mut self) -> usize {
        while let Ok(Parcel { ticket, item }) = self.inlet.recv_timeout(Duration::ZERO) {
            self.taken = ticket;
            match item {
                Item::Messages(chunk) => self.messages.extend(chunk.messages().map(|message| Got {
                    text: String::from_utf8_lossy(message.bytes).into_owned(),
                    id: message.id,
                    context: message.context.clone(),
                })),
                Item::Captured(capture) => self.captures.push(capture),
                Item::Barrier => {}
            }
        }
        self.messages.len()
    }

    /// The next messages, not confirmed.
    pub async fn take(&mut self, count: usize) -> Vec<Got> {
        until(|| (self.pull() >= count).then_some(())).await;
        self.messages.drain(..count).collect()
    }

    /// Declares durable what has been pulled.
    pub fn confirm(&self) {
        self.inlet.confirmer().confirm_through(self.taken);
    }

    /// Runs `future` while everything is confirmed as it comes.
    pub async fn confirming<T>(&mut self, future: impl Future<Output = T>) -> T {
        let confirm = until(|| {
            self.pull();
            self.confirm();
            None
        });
        tokio::select! { done = future => done, never = confirm => never }
    }

    /// Confirms everything until the feed has ended, and returns the messages not yet looked at.
    pub async fn finish(&mut self) -> Vec<Got> {
        let running = self.running.abort_handle();
        self.confirming(until(|| running.is_finished().then_some(()))).await;
        (&mut self.running).await.unwrap().unwrap();
        self.pull();
        std::mem::take(&mut self.messages)
    }

    pub async fn stop(&mut self) -> Vec<Got> {
        self.host.cancel.cancel();
        self.finish().await
    }

    pub async fn address(&self) -> SocketAddr {
        let listening =
            |event: &Event| if let Event::Listening(address) = event { Some(*address) } else { None };
        until(|| self.events.0.lock().iter().find_map(listening)).await
    }

    /// Waits for the `nth` failure, from 0, and returns its cause.
    pub async fn failure(&self, nth: usize) -> String {
        let cause =
            |event: &Event| if let Event::Failing { cause, .. } = event { Some(cause.clone()) } else { None };
        until(|| self.events.0.lock().iter().filter_map(cause).nth(nth)).await
    }
}

impl Drop for Rig {
    /// Like a crash.
    fn drop(&mut self) {
        self.running.abort();
    }
}
