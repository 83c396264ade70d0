//! How far Kafka has confirmed the spool: a stored format.
//!
//! It only spares repetition. If it is lost, the oldest segment is sent again, under the same ids.

use std::path::Path;

const FILE_NAME: &str = "cursor";
const VERSION: u64 = 1;

/// A byte of a segment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub segment: u64,
    pub offset: u64,
}

/// The point after a record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    pub place: Place,
    /// What the next record's number must be, if none is missing.
    pub number: u64,
    /// Records were lost before this time, so no capture interval may begin earlier.
    pub whole_since_ns: i64,
}

impl Cursor {
    pub fn load(folder: &Path) -> Option<Self> {
        let bytes = std::fs::read(folder.join(FILE_NAME)).ok()?;
        let (&[version, segment, offset, number, since], checksum) = bytes.as_chunks() else { return None };
        let [version, segment, offset, number] = [version, segment, offset, number].map(u64::from_le_bytes);
        let intact = version == VERSION && checksum == crc32fast::hash(&bytes[..40]).to_le_bytes();
        intact.then_some(Self {
            place: Place { segment, offset },
            number,
            whole_since_ns: i64::from_le_bytes(since),
        })
    }

    pub fn store(self, folder: &Path) -> std::io::Result<()> {
        let fields = [
            VERSION,
            self.place.segment,
            self.place.offset,
            self.number,
            self.whole_since_ns.cast_unsigned(),
        ];
        let mut bytes = fields.map(u64::to_le_bytes).concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        std::fs::write(folder.join(FILE_NAME), bytes)
    }
}
