//! Turns a file into UTF-8 text: one text, or one for each file in a zip archive.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use feedlog_model::config::TextEncoding;
use zip::ZipArchive;

const MAGIC_BYTES: usize = 4;
const COMPRESSED_READ_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Packing {
    Plain,
    Gzip,
    Zstd,
    Zip,
}

impl Packing {
    fn of(magic: &[u8]) -> Self {
        match magic {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Self::Zstd,
            b"PK\x03\x04" | b"PK\x05\x06" => Self::Zip,
            _ => Self::Plain,
        }
    }
}

/// A file that counts the bytes read from it.
pub(super) struct Metered {
    file: File,
    read_bytes: Arc<AtomicU64>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.read_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}

impl Seek for Metered {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// A regular file, whose texts can each be read any number of times.
pub(super) enum Opened {
    Single { file: Metered, is_compressed: bool },
    Zip(ZipArchive<Metered>),
}

/// One text of a file.
pub(super) struct Part {
    index: usize,
    /// What follows the file's name: nothing, or `/` and the name inside the archive.
    pub suffix: String,
}

impl Opened {
    pub fn new(path: &Path, read_bytes: Arc<AtomicU64>) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut magic = [0; MAGIC_BYTES];
        let length = file.read_at(&mut magic, 0)?;
        let file = Metered { file, read_bytes };
        match Packing::of(&magic[..length]) {
            Packing::Zip => Ok(Self::Zip(ZipArchive::new(file)?)),
            packing => Ok(Self::Single { file, is_compressed: packing != Packing::Plain }),
        }
    }

    /// A compressed text says where it ends. A plain one may still be growing.
    pub fn is_compressed(&self) -> bool {
        !matches!(self, Self::Single { is_compressed: false, .. })
    }

    pub fn parts(&self) -> io::Result<Vec<Part>> {
        let Self::Zip(archive) = self else { return Ok(vec![Part { index: 0, suffix: String::new() }]) };
        if archive.index_for_name("xl/workbook.xml").is_some() {
            return Err(io::Error::other("it is an Excel workbook; save it as CSV"));
        }
        let mut parts = Vec::new();
        for (index, name) in (0..).map_while(|index| Some((index, archive.name_for_index(index)?))) {
            let name = name?;
            // Folders hold nothing, and macOS adds hidden files of its own to every archive.
            if !name.rsplit('/').next().is_none_or(|last| last.is_empty() || last.starts_with('.')) {
                parts.push(Part { index, suffix: format!("/{name}") });
            }
        }
        Ok(parts)
    }

    /// The text of `part`, from its start.
    pub fn text(&mut self, part: &Part, encoding: Option<TextEncoding>) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::Single { file, .. } => {
                file.rewind()?;
                text(file, encoding)
            }
            Self::Zip(archive) => text(archive.by_index(part.index)?, encoding),
        }
    }
}

/// Decompresses and decodes a stream.
pub(super) fn text<'a>(
    mut raw: impl Read + 'a,
    encoding: Option<TextEncoding>,
) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    raw.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
    let packing = Packing::of(&magic);
    let raw = io::Cursor::new(magic).chain(raw);
    let buffered = |raw| BufReader::with_capacity(COMPRESSED_READ_BYTES, raw);
    let bytes: Box<dyn Read + 'a> = match packing {
        Packing::Plain => Box::new(raw),
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(raw))),
        Packing::Zstd => Box::new(zstd::Decoder::with_buffer(buffered(raw))?),
        Packing::Zip => return Err(io::Error::other("a zip archive can be read only as a file of its own")),
    };
    // Decoding UTF-8 would replace bad bytes silently. Passed through, they get their record rejected.
    let encoding = encoding.map(|encoding| encoding.0).filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(
        decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}
