//! Chooses the servers' loopback ports, and keeps them for the next start in the same folder.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::IoContext;

/// Below the ports that the kernel hands to outgoing connections, one of which could otherwise take a
/// server's port while it restarts.
const RANGE: Range<u16> = 10_000..32_000;

/// A server's port for clients, and the one for its own kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pair {
    pub client: u16,
    pub internal: u16,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Ports {
    version: u32,
    pub brokers: Vec<Pair>,
    pub database: Pair,
}

impl Ports {
    /// The folder's earlier ports, with new ones in place of those that are taken.
    pub fn claim(dir: &Path, brokers: usize) -> Result<Self, Error> {
        let path = dir.join("ports.json");
        let mut ports = match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).map_err(io::Error::from).doing("read", &path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Self { version: 1, brokers: vec![Pair::default(); brokers], database: Pair::default() }
            }
            Err(error) => return Err(error).doing("read", &path),
        };
        if ports.brokers.len() != brokers {
            let has = ports.brokers.len();
            return Err(Error::OtherBrokerCount { dir: dir.to_owned(), has, wanted: brokers });
        }
        let pairs = ports.brokers.iter_mut().chain([&mut ports.database]);
        for port in pairs.flat_map(|pair| [&mut pair.client, &mut pair.internal]) {
            if *port == 0 || !is_free(*port) {
                *port = free_port().doing("find a free port for", dir)?;
            }
        }
        let draft = path.with_extension("new");
        fs::write(&draft, serde_json::json!(ports).to_string()).doing("write", &draft)?;
        fs::rename(&draft, &path).doing("write", &path)?;
        Ok(ports)
    }
}

/// A loopback port that nothing listens on and that this process has not been given before.
pub fn free_port() -> io::Result<u16> {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| rand::random_range(0..RANGE.len()).into());
    RANGE
        .map(|_| RANGE.start + (NEXT.fetch_add(1, Ordering::Relaxed) % RANGE.len()) as u16)
        .find(|port| is_free(*port))
        .ok_or_else(|| io::ErrorKind::AddrInUse.into())
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_taken_port_changes_on_the_next_start() {
        let dir = tempfile::tempdir().unwrap();
        let first = Ports::claim(dir.path(), 3).unwrap();
        let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, first.database.client)).unwrap();
        let second = Ports::claim(dir.path(), 3).unwrap();
        assert_ne!(second.database.client, first.database.client);
        assert_eq!(second.database.internal, first.database.internal);
        assert_eq!(second.brokers, first.brokers);
        assert!(matches!(Ports::claim(dir.path(), 1), Err(Error::OtherBrokerCount { has: 3, .. })));
    }
}
