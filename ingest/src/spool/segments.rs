//! The spool's files: numbered segments in a locked folder, within a size cap.
//!
//! A segment is written by one run only, and deleted whole. Syncing happens on a thread of its own, so that
//! a slow disk does not hold up the feed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};

use super::{Place, SpoolError, record};

const EXTENSION: &str = "spool";
const LARGEST_SEGMENT_BYTES: u64 = 16 << 20;

/// The disk space that the spools of one process share.
#[derive(Debug, Clone)]
pub struct Quota {
    limit_bytes: u64,
    /// Where the limit comes from, in words.
    rule: &'static str,
    used_bytes: Arc<AtomicU64>,
}

impl Quota {
    pub fn new(limit_bytes: u64) -> Self {
        Self { limit_bytes, rule: "spool.max_size", used_bytes: Arc::default() }
    }

    /// The same space, for a spool that takes nothing once half of it is used.
    pub fn first_half(&self) -> Self {
        let rule = "half of spool.max_size; the rest is kept for feeds that cannot resend";
        Self { limit_bytes: self.limit_bytes / 2, rule, ..self.clone() }
    }
}

pub struct Segments {
    folder: PathBuf,
    quota: Quota,
    /// Each segment's length.
    lengths: BTreeMap<u64, u64>,
    next: u64,
    writing: Option<(u64, Arc<File>)>,
    reading: Option<(u64, File)>,
    syncer: SyncSender<Arc<File>>,
    /// Holds the lock.
    directory: Arc<File>,
}

impl Segments {
    /// New segments are numbered above `used` and above every one that exists.
    pub fn open(folder: &Path, quota: Quota, used: u64) -> Result<Self, SpoolError> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let directory = Arc::new(File::open(folder)?);
        directory.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => SpoolError::Locked,
            fs::TryLockError::Error(error) => error.into(),
        })?;
        let found = fs::read_dir(folder)?.flatten().filter_map(|entry| {
            let number =
                entry.file_name().to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.parse().ok()?;
            Some((number, entry.metadata().ok().filter(fs::Metadata::is_file)?.len()))
        });
        let lengths: BTreeMap<u64, u64> = found.collect();
        let (syncer, files) = sync_channel::<Arc<File>>(16);
        std::thread::Builder::new().name("spool-sync".into()).spawn(move || {
            for error in files.iter().filter_map(|file| file.sync_data().err()) {
                tracing::warn!("cannot sync the spool: {error}");
            }
        })?;
        quota.used_bytes.fetch_add(lengths.values().sum(), Relaxed);
        let next = lengths.keys().copied().fold(used, u64::max) + 1;
        Ok(Self {
            folder: folder.to_owned(),
            quota,
            lengths,
            next,
            writing: None,
            reading: None,
            syncer,
            directory,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment:020}.{EXTENSION}"))
    }

    pub fn next_number(&self) -> u64 {
        self.next
    }

    pub fn size_bytes(&self) -> u64 {
        self.lengths.values().sum()
    }

    /// The first place at or after `from` that holds bytes, and how many follow in its segment.
    pub fn seek(&self, from: Place) -> Option<(Place, u64)> {
        self.lengths.range(from.segment..).find_map(|(&segment, &length)| {
            let offset = if segment == from.segment { from.offset } else { 0 };
            (offset < length).then(|| (Place { segment, offset }, length - offset))
        })
    }

    /// Seals and writes a record, and returns the place after it. After an error, nothing is written.
    pub fn write(&mut self, record: &mut [u8]) -> Result<Place, SpoolError> {
        let Quota { limit_bytes, rule, .. } = self.quota;
        let size = record.len() as u64;
        if self.quota.used_bytes.load(Relaxed) + size > limit_bytes {
            return Err(SpoolError::Full { limit_bytes, rule });
        }
        // Space comes back a segment at a time, so a small spool gets small ones.
        let largest = LARGEST_SEGMENT_BYTES.min(limit_bytes / 8);
        let (segment, file) = match &self.writing {
            Some((segment, file)) if self.lengths[segment] < largest => (*segment, file.clone()),
            _ => self.begin_segment()?,
        };
        let offset = self.lengths[&segment];
        record::seal(record, Place { segment, offset });
        file.write_all_at(record, offset).inspect_err(|_| drop(file.set_len(offset)))?;
        self.lengths.insert(segment, offset + size);
        self.quota.used_bytes.fetch_add(size, Relaxed);
        Ok(Place { segment, offset: offset + size })
    }

    fn begin_segment(&mut self) -> io::Result<(u64, Arc<File>)> {
        self.sync_soon();
        let segment = self.next;
        self.next += 1;
        let file = Arc::new(File::create_new(self.path(segment))?);
        let _ = self.syncer.try_send(self.directory.clone());
        self.lengths.insert(segment, 0);
        Ok(self.writing.insert((segment, file)).clone())
    }

    pub fn read(&mut self, place: Place, size: usize) -> io::Result<Vec<u8>> {
        let file = match self.reading.take() {
            Some((segment, file)) if segment == place.segment => file,
            _ => File::open(self.path(place.segment))?,
        };
        let mut bytes = vec![0; size];
        self.reading.insert((place.segment, file)).1.read_exact_at(&mut bytes, place.offset)?;
        Ok(bytes)
    }

    /// Deletes the segments that end at or before `place`.
    pub fn delete_through(&mut self, place: Place) {
        while let Some((&segment, &length)) = self.lengths.first_key_value()
            && (Place { segment, offset: length }) <= place
        {
            if let Err(error) = fs::remove_file(self.path(segment)) {
                tracing::warn!("cannot delete {}: {error}", self.path(segment).display());
            }
            self.lengths.remove(&segment);
            self.quota.used_bytes.fetch_sub(length, Relaxed);
            self.writing.take_if(|(open, _)| *open == segment);
            self.reading.take_if(|(open, _)| *open == segment);
        }
    }

    /// A disk that is this far behind is left to the kernel's own write-back.
    pub fn sync_soon(&self) {
        if let Some((_, file)) = &self.writing {
            let _ = self.syncer.try_send(file.clone());
        }
    }

    /// Makes every segment durable.
    pub fn sync(&self) -> io::Result<()> {
        self.lengths.keys().try_for_each(|&segment| File::open(self.path(segment))?.sync_data())?;
        self.directory.sync_all()
    }
}

impl Drop for Segments {
    fn drop(&mut self) {
        self.quota.used_bytes.fetch_sub(self.size_bytes(), Relaxed);
        // The syncing thread may hold the folder open a moment longer.
        let _ = self.directory.unlock();
    }
}
