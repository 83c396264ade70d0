//! `watch`: looks at the files again and again, and reads those that have changed.
//!
//! A changed file is hashed from its start, which notices any rewrite. Only a large plain file is spared
//! that, when it is the same file, has grown, and still has the bytes on which the last reading ended.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::read::{Reader, Sent, Stop};
use super::scan::Scanner;
use super::{FileError, Found};

const INTERVAL: Duration = Duration::from_millis(250);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
const LARGE_FILE_BYTES: u64 = 4 << 20;
const TAIL_BYTES: usize = 4096;
const UTF8_BOM_BYTES: u64 = 3;

#[derive(Default)]
struct Watched {
    stamp: Option<Stamp>,
    /// When to try again though nothing has changed, after a failure.
    retry_at: Option<Instant>,
    sent: Sent,
    tail: Option<Tail>,
}

/// The time is the inode's, which no copying tool can set back.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Where the reading of a large plain file ended.
struct Tail {
    scanner: Scanner,
    inode: u64,
    bom_bytes: u64,
    last_bytes: Vec<u8>,
}

impl Tail {
    /// `None` unless the scanner's text is the file's own bytes, so that its length is an offset.
    fn new(scanner: Scanner, found: &Found, stamp: Stamp) -> io::Result<Option<Self>> {
        if scanner.read_bytes() < LARGE_FILE_BYTES {
            return Ok(None);
        }
        let file = File::open(&found.path)?;
        let mut start = [0; UTF8_BOM_BYTES as usize];
        file.read_exact_at(&mut start, 0)?;
        let bom_bytes = match encoding_rs::Encoding::for_bom(&start) {
            Some((encoding, _)) if encoding != encoding_rs::UTF_8 => return Ok(None),
            bom => bom.map_or(0, |_| UTF8_BOM_BYTES),
        };
        let tail = Self { scanner, inode: stamp.inode, bom_bytes, last_bytes: Vec::new() };
        Ok(Some(Self { last_bytes: tail.read_last_bytes(&file)?, ..tail }))
    }

    fn offset(&self) -> u64 {
        self.bom_bytes + self.scanner.read_bytes()
    }

    fn read_last_bytes(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; TAIL_BYTES];
        file.read_exact_at(&mut bytes, self.offset() - TAIL_BYTES as u64).map(|()| bytes)
    }

    /// The file at the first new byte, if it has only been appended to.
    fn appended(&self, found: &Found) -> io::Result<Option<File>> {
        let mut file = File::open(&found.path)?;
        let now = Stamp::from(&file.metadata()?);
        if now.inode != self.inode
            || now.bytes <= self.offset()
            || self.read_last_bytes(&file)? != self.last_bytes
        {
            return Ok(None);
        }
        file.seek(io::SeekFrom::Start(self.offset()))?;
        Ok(Some(file))
    }
}

impl Reader<'_> {
    /// Runs until it is cancelled. A file that cannot be read is reported, and leaves the others alone.
    pub fn watch(&self) -> Result<(), Stop> {
        let mut known: HashMap<PathBuf, Watched> = HashMap::new();
        loop {
            let mut present = HashMap::new();
            for file in self.source.find()? {
                let mut watched = known.remove(&file.path).unwrap_or_default();
                match self.look_at(&file, &mut watched) {
                    Err(Stop::File(error)) => {
                        tracing::warn!(feed = self.link.feed, "{error}; it will be tried again");
                        watched.retry_at = Some(Instant::now() + RETRY_INTERVAL);
                    }
                    other => other?,
                }
                present.insert(file.path, watched);
            }
            known = present;
            let next_look = Instant::now() + INTERVAL;
            while Instant::now() < next_look {
                if self.link.host.cancel.is_cancelled() {
                    return Err(Stop::Cancelled);
                }
                std::thread::sleep(STOP_CHECK_INTERVAL);
            }
        }
    }

    fn look_at(&self, file: &Found, watched: &mut Watched) -> Result<(), Stop> {
        let failed = |cause| FileError::read(&file.path, cause);
        let Some(stamp) = file.metadata.as_ref().map(Stamp::from) else {
            // Reading a pipe would hold up every other file for as long as it stays open.
            return match watched.retry_at {
                None => Err(failed(io::Error::other("`watch` reads only regular files")).into()),
                Some(_) => Ok(()),
            };
        };
        let is_due = watched.retry_at.is_some_and(|retry_at| Instant::now() >= retry_at);
        if watched.stamp.replace(stamp) == Some(stamp) && !is_due {
            return Ok(());
        }
        watched.retry_at = None;
        let scanner = if let Some(mut tail) = watched.tail.take()
            && let Some(mut appended) = tail.appended(file).map_err(failed)?
        {
            self.read_appended(file, &mut tail.scanner, &mut appended, &mut watched.sent)?;
            Some(tail.scanner)
        } else {
            self.read(file, &mut watched.sent)?
        };
        if let (Some(scanner), None) = (scanner, self.source.settings.encoding) {
            watched.tail = Tail::new(scanner, file, stamp).map_err(failed)?;
        }
        Ok(())
    }
}
