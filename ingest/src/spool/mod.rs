//! One feed's spool: a checksummed first-in, first-out log on disk.
//!
//! A record leaves it only when Kafka has confirmed it. Damage never stops it: what is intact is read, and
//! the rest is set aside and counted. Records are numbered, so a missing one shows even where no byte is
//! damaged, and from then on no capture interval may reach back across the loss.

mod cursor;
mod record;
mod segments;
#[cfg(test)]
mod tests;

use std::path::Path;

use feedlog_feeds::{Item, Parcel, Ticket};
use feedlog_model::{header, now_ns};

pub use cursor::{Cursor, Place};
pub use segments::Quota;
use segments::Segments;

const DAMAGED_FOLDER: &str = "damaged";
/// An encoding buffer that grew past this is given back.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SpoolError {
    #[error("it has reached its limit of {limit_bytes} bytes ({rule})")]
    Full { limit_bytes: u64, rule: &'static str },
    #[error("another process is using it; give each its own --instance or --spool-dir")]
    Locked,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub struct Spool {
    segments: Segments,
    /// Tickets in earlier segments are those of an earlier run.
    first_own_segment: u64,
    /// Numbers start from 0 in every run.
    written: u64,
    read: Cursor,
    confirmed: Cursor,
    /// Something before the next record that is read was lost.
    lost: bool,
    damages: u64,
    dirty: bool,
    buffer: Vec<u8>,
    headers: header::Decoder,
}

impl Spool {
    pub fn open(folder: &Path, feed: &str, quota: Quota) -> Result<Self, SpoolError> {
        let cursor = Cursor::load(folder).unwrap_or_default();
        let mut segments = Segments::open(folder, quota, cursor.place.segment)?;
        segments.delete_through(cursor.place);
        Ok(Self {
            first_own_segment: segments.next_number(),
            segments,
            written: 0,
            read: cursor,
            confirmed: cursor,
            lost: false,
            damages: 0,
            dirty: false,
            buffer: Vec::new(),
            headers: header::Decoder::new(feed),
        })
    }

    pub fn has_unread(&self) -> bool {
        self.segments.seek(self.read.place).is_some()
    }

    pub fn size_bytes(&self) -> u64 {
        self.segments.size_bytes()
    }

    /// How many stretches were found damaged or missing since the last call.
    pub fn take_damages(&mut self) -> u64 {
        std::mem::take(&mut self.damages)
    }

    /// No capture interval may begin before this time.
    pub fn whole_since_ns(&self) -> i64 {
        self.read.whole_since_ns
    }

    /// Adds a parcel, to be read later.
    pub fn push(&mut self, parcel: &Parcel) -> Result<Cursor, SpoolError> {
        record::encode(&mut self.buffer, self.written, parcel);
        let written = self.segments.write(&mut self.buffer);
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_BUFFER_BYTES);
        let place = written?;
        self.written += 1;
        self.dirty = true;
        Ok(Cursor { place, number: self.written, ..self.read })
    }

    /// Adds a parcel that the caller keeps in memory, as if it had been read. Nothing may be unread.
    pub fn push_read(&mut self, parcel: &Parcel) -> Result<Cursor, SpoolError> {
        self.read = self.push(parcel)?;
        Ok(self.read)
    }

    /// The next intact parcel, and the cursor that confirms it.
    pub fn pop(&mut self) -> Option<(Parcel, Cursor)> {
        while let Some((place, available)) = self.segments.seek(self.read.place) {
            let Some((size, (number, mut parcel))) = self.read_record(place, available) else {
                self.set_aside(place, available);
                continue;
            };
            if number != 0 && number != self.read.number && !self.lost {
                self.note_loss(format_args!("records before {number} are missing"));
            }
            if self.lost {
                let time_ns = match &parcel.item {
                    Item::Messages(chunk) => Some(chunk.received_ns),
                    Item::Captured(capture) => Some(capture.to_ns),
                    Item::Barrier => None,
                };
                self.mend(time_ns.unwrap_or_else(now_ns));
            }
            if place.segment < self.first_own_segment {
                parcel.ticket = Ticket(0);
            }
            (self.read.place, self.read.number) =
                (Place { offset: place.offset + size, ..place }, number + 1);
            return Some((parcel, self.read));
        }
        if self.lost {
            self.mend(now_ns());
        }
        None
    }

    fn read_record(&mut self, place: Place, available: u64) -> Option<(u64, (u64, Parcel))> {
        let head = self.segments.read(place, record::HEAD_BYTES).ok()?;
        let size = record::claimed_bytes(&head).filter(|&size| size as u64 <= available)?;
        let bytes = self.segments.read(place, size).ok().filter(|bytes| record::is_intact(bytes, place))?;
        Some((size as u64, record::decode(bytes, &mut self.headers)?))
    }

    /// Skips to the next intact record, and keeps a copy of what lies before it.
    fn set_aside(&mut self, place: Place, available: u64) {
        let rest = self.segments.read(place, available as usize).unwrap_or_default();
        let at = |skip: usize| Place { offset: place.offset + skip as u64, ..place };
        let mut markers = memchr::memmem::find_iter(&rest, &record::MARKER);
        let next = markers.find(|&skip| skip > 0 && record::is_intact(&rest[skip..], at(skip)));
        let size = next.unwrap_or(available as usize);
        let folder = self.segments.folder().join(DAMAGED_FOLDER);
        let path = folder.join(format!("{}-{}", place.segment, place.offset));
        match std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, &rest[..size.min(rest.len())]))
        {
            Ok(()) => {
                self.note_loss(format_args!("{size} damaged bytes are set aside in {}", path.display()))
            }
            Err(error) => {
                self.note_loss(format_args!("{size} damaged bytes could not be set aside: {error}"))
            }
        }
        self.read.place = at(size);
    }

    fn note_loss(&mut self, what: std::fmt::Arguments<'_>) {
        tracing::error!("the spool in {} has lost messages: {what}", self.segments.folder().display());
        self.lost = true;
        self.damages += 1;
    }

    fn mend(&mut self, since_ns: i64) {
        self.lost = false;
        self.read.whole_since_ns = self.read.whole_since_ns.max(since_ns);
    }

    /// Kafka has everything before `cursor`.
    pub fn confirm(&mut self, cursor: Cursor) {
        self.confirmed = cursor;
        self.dirty = true;
    }

    /// Kafka has everything that was read, so damage at the very end can go too.
    pub fn confirm_all_read(&mut self) {
        if self.confirmed != self.read {
            self.confirm(self.read);
        }
    }

    /// Stores the cursor, frees what it has passed, and has new records synced. Call it a few times a second.
    pub fn tidy(&mut self) {
        if std::mem::take(&mut self.dirty) {
            // On a full disk this fails, and deleting is what helps.
            let _ = self.confirmed.store(self.segments.folder());
            self.segments.delete_through(self.confirmed.place);
            self.segments.sync_soon();
        }
    }

    pub fn close(mut self) -> std::io::Result<()> {
        self.tidy();
        self.segments.sync()
    }
}
