//! Chooses the servers' loopback ports, and keeps them and the back end for the next start in the same folder.

use std::fs;
use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use tokio::net::TcpSocket;

use super::Backend;
use crate::Error;
use crate::error::IoContext;

const FILE: &str = "ports.json";

/// Below the ports that the kernel hands to outgoing connections, one of which could otherwise take a
/// server's port while it restarts.
const RANGE: Range<u16> = 10_000..32_000;

/// A server's port for clients, and the one for its own kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pair {
    pub client: u16,
    pub internal: u16,
}

/// What a folder remembers of its servers.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    version: u32,
    #[serde(default)]
    backend: Backend,
    /// Tells this folder's volumes from those of other folders.
    #[serde(default)]
    pub id: String,
    pub brokers: Vec<Pair>,
    pub database: Pair,
}

impl Layout {
    /// The folder's earlier layout or a new one, and the back end to use if that is settled.
    pub fn read(
        dir: &Path,
        brokers: usize,
        wanted: Option<Backend>,
    ) -> Result<(Self, Option<Backend>), Error> {
        let path = dir.join(FILE);
        let layout: Self = match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).map_err(io::Error::from).doing("read", &path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (id, brokers) =
                    (format!("{:012x}", rand::random::<u64>() >> 16), vec![Pair::default(); brokers]);
                return Ok((
                    Self { version: 1, backend: Backend::Java, id, brokers, database: Pair::default() },
                    wanted,
                ));
            }
            Err(error) => return Err(error).doing("read", &path),
        };
        let (dir, has, backend) = (dir.to_owned(), layout.brokers.len(), layout.backend);
        match wanted {
            _ if has != brokers => Err(Error::OtherBrokerCount { dir, has, wanted: brokers }),
            Some(wanted) if wanted != backend => Err(Error::OtherBackend { dir, has: backend }),
            _ => Ok((layout, Some(backend))),
        }
    }

    /// Puts new ports in place of those that are taken, and saves the layout.
    pub fn claim(mut self, dir: &Path, backend: Backend) -> Result<Self, Error> {
        self.backend = backend;
        let pairs = self.brokers.iter_mut().chain([&mut self.database]);
        for port in pairs.flat_map(|pair| [&mut pair.client, &mut pair.internal]) {
            if *port == 0 || !is_free(*port) {
                *port = free_port().doing("find a free port for", dir)?;
            }
        }
        let path = dir.join(FILE);
        let draft = path.with_extension("new");
        fs::write(&draft, serde_json::json!(self).to_string()).doing("write", &draft)?;
        fs::rename(&draft, &path).doing("write", &path)?;
        Ok(self)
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

/// It binds and does not listen. A child that another thread starts meanwhile holds a copy of the socket for a
/// moment, and a listening copy would keep the port taken.
fn is_free(port: u16) -> bool {
    let bind = |socket: TcpSocket| {
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())
    };
    TcpSocket::new_v4().and_then(bind).is_ok()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_a_taken_port_changes_on_the_next_start() {
        let dir = tempfile::tempdir().unwrap();
        let claim =
            || Layout::read(dir.path(), 3, None).unwrap().0.claim(dir.path(), Backend::Containers).unwrap();
        let first = claim();
        let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, first.database.client)).unwrap();
        let second = claim();
        assert_ne!(second.database.client, first.database.client);
        assert_eq!(second.database.internal, first.database.internal);
        assert_eq!((second.brokers, second.id), (first.brokers, first.id));
        assert_eq!(Layout::read(dir.path(), 3, None).unwrap().1, Some(Backend::Containers));
        assert!(matches!(Layout::read(dir.path(), 3, Some(Backend::Java)), Err(Error::OtherBackend { .. })));
        assert!(matches!(Layout::read(dir.path(), 1, None), Err(Error::OtherBrokerCount { has: 3, .. })));
    }
}
