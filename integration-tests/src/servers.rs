//! The servers that tests run on: one shared sandbox, or a test's own.

use std::env;
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use feedlog_sandbox::{Backend, CQL_IMAGE, Extra, KAFKA_IMAGE, Options, Sandbox, free_port};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard, OnceCell};

/// Where Kafka and the database listen.
#[derive(Clone, Debug)]
pub struct Servers {
    pub kafka: String,
    pub cql: String,
}

impl Servers {
    /// FEEDLOG_TEST_KAFKA and FEEDLOG_TEST_CQL, or else a sandbox that lasts as long as this process.
    pub async fn shared() -> Self {
        static SANDBOX: OnceCell<(Sandbox, Child)> = OnceCell::const_new();
        if let Some(servers) = Self::external() {
            return servers;
        }
        let start = async || {
            let dir = scratch_dir().keep();
            // A static is never dropped, so a shell removes the folder once our end of its pipe closes.
            let mut sweeper = Command::new("/bin/sh");
            sweeper.args(["-c", r#"read -r _; sleep 1; rm -rf "$0""#]).arg(&dir).process_group(0);
            sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let sweeper = sweeper.spawn().unwrap();
            (start(options(&dir)).await, sweeper)
        };
        Self::of(&SANDBOX.get_or_init(start).await.0)
    }

    pub(crate) fn external() -> Option<Self> {
        match (env::var("FEEDLOG_TEST_KAFKA"), env::var("FEEDLOG_TEST_CQL")) {
            (Ok(kafka), Ok(cql)) => Some(Self { kafka, cql }),
            (Err(_), Err(_)) => None,
            _ => panic!("set both FEEDLOG_TEST_KAFKA and FEEDLOG_TEST_CQL, or neither"),
        }
    }

    pub fn of(sandbox: &Sandbox) -> Self {
        Self { kafka: sandbox.kafka(), cql: sandbox.cql() }
    }
}

/// A sandbox for one test to freeze and kill. It takes some 20 CPU seconds to start: prefer a proxy.
pub struct OwnServers {
    sandbox: Sandbox,
    dir: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl OwnServers {
    pub async fn start(brokers: usize) -> Self {
        Self::start_with(|usual| Options { brokers, ..usual }).await
    }

    /// One broker and Cassandra with more settings, on Java whatever back end the other tests use.
    pub async fn configured(extra: Extra) -> Self {
        Self::start_with(|usual| Options { backend: Some(Backend::Java), extra, ..usual }).await
    }

    async fn start_with(change: impl FnOnce(Options) -> Options) -> Self {
        let (turn, dir) = (Self::turn().await, scratch_dir());
        let sandbox = start(change(options(dir.path()))).await;
        Self { sandbox, dir, _turn: turn }
    }

    /// The right to run more servers, which one test has at a time so that the others are not starved.
    pub async fn turn() -> MutexGuard<'static, ()> {
        static TURN: Mutex<()> = Mutex::const_new(());
        TURN.lock().await
    }
}

impl Drop for OwnServers {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dir.disable_cleanup(true);
            eprintln!("the servers' logs are kept in {}", self.dir.path().display());
        }
    }
}

impl Deref for OwnServers {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for OwnServers {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

/// The back end and images come from the variables that `feedlog sandbox` reads.
fn options(dir: &Path) -> Options {
    Options {
        backend: env::var("FEEDLOG_BACKEND").ok().map(|name| name.parse().unwrap()),
        kafka_image: env::var("FEEDLOG_KAFKA_IMAGE").unwrap_or(KAFKA_IMAGE.into()),
        cql_image: env::var("FEEDLOG_CQL_IMAGE").unwrap_or(CQL_IMAGE.into()),
        keep_data: false,
        // Only the long runs, made with release binaries, repay Java's optimising compiler.
        short_lived: cfg!(debug_assertions),
        ..Options::new(dir)
    }
}

async fn start(options: Options) -> Sandbox {
    Sandbox::start(options).await.unwrap_or_else(|error| panic!("{:#}", anyhow::Error::new(error)))
}

pub(crate) fn scratch_dir() -> TempDir {
    tempfile::Builder::new().prefix("feedlog-test-").tempdir().unwrap()
}

/// `127.0.0.1:PORT`, for a listener that a pipeline file names.
pub fn free_address() -> String {
    format!("127.0.0.1:{}", free_port().unwrap())
}
