//! Rows to CSV, JSON Lines or Parquet, in a file that appears whole or on standard output.
//!
//! Writing has three stages, so that threads share all but the last: an [`Encoding`] turns each row into
//! bytes, packs a run of those into a [`Block`], and an [`Output`] appends blocks in order. [`Writer`]
//! does all three for a caller with one thread.

mod csv;
mod parquet;
mod target;

use std::io;
use std::path::Path;

use feedlog_model::Pipeline;
use feedlog_model::config::Type;
use feedlog_transform::{JsonRows, TableSchema, Value};

pub use self::csv::CsvOptions;
use self::csv::CsvRows;
use self::parquet::{Pages, ParquetFile, ParquetRows};
pub use self::target::Destination;
pub(crate) use self::target::Target;

/// How many bytes of rows a [`Writer`] collects before it writes them.
const BLOCK_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv(CsvOptions),
    JsonLines,
    Parquet,
}

impl Format {
    /// The format that a file's extension stands for, in any letter case.
    pub fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv(CsvOptions::default())),
            "tsv" => Some(Self::Csv(CsvOptions { delimiter: b'\t', ..CsvOptions::default() })),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The digits after a decimal's point in Parquet, where a column has one scale. 18 by default.
    pub scale: Option<u32>,
}

impl Column {
    /// The stored columns of one of the pipeline's tables.
    pub fn of_table(pipeline: &Pipeline, table: &TableSchema) -> Vec<Self> {
        let scale = |name: &str| pipeline.tables.get(&table.name)?.columns.get(name)?.scale;
        let columns = table.columns.iter();
        columns
            .map(|column| Self { name: column.name.clone(), ty: column.ty, scale: scale(&column.name) })
            .collect()
    }
}

/// A value that the format could hold only by changing it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("column {column:?}: {detail}")]
pub struct Unfit {
    pub column: String,
    pub detail: String,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("cannot write {destination}")]
    Io { destination: Destination, source: io::Error },
    #[error(transparent)]
    Unfit(#[from] Unfit),
}

/// How the rows of one output become bytes. Threads share it.
#[derive(Debug, Clone)]
pub(crate) enum Encoding {
    Csv(CsvRows),
    JsonLines(JsonRows),
    Parquet(ParquetRows),
}

/// Rows that are ready to be appended.
pub(crate) enum Block {
    Rows(Vec<u8>),
    Pages(Pages),
}

impl Block {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.capacity(),
            Self::Pages(pages) => pages.bytes(),
        }
    }
}

impl Encoding {
    pub fn new(format: Format, columns: &[Column]) -> Self {
        match format {
            Format::Csv(options) => Self::Csv(CsvRows::new(options, columns)),
            Format::JsonLines => Self::JsonLines(JsonRows::new(columns.iter().map(|column| &column.name))),
            Format::Parquet => Self::Parquet(ParquetRows::new(columns)),
        }
    }

    /// Appends one row, or nothing if it does not fit.
    #[inline]
    pub fn encode(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<(), Box<Unfit>> {
        match self {
            Self::Csv(rows) => rows.encode(row, out),
            Self::JsonLines(rows) => {
                rows.write(row, out);
                out.push(b'\n');
            }
            Self::Parquet(rows) => return rows.encode(row, out),
        }
        Ok(())
    }

    /// Does what can be done to encoded rows before their turn comes.
    pub fn pack(&self, encoded: Vec<u8>) -> Block {
        match self {
            Self::Parquet(rows) if encoded.len() >= parquet::MIN_PAGE_BYTES => {
                Block::Pages(rows.pack(&encoded))
            }
            _ => Block::Rows(encoded),
        }
    }
}

/// One output in the making. Dropped before [`Self::finish`], it leaves no file.
pub(crate) enum Output {
    Text(Target),
    Parquet(Box<ParquetFile>),
}

impl Output {
    pub fn create(destination: &Destination, encoding: &Encoding) -> io::Result<Self> {
        let mut target = Target::create(destination)?;
        match encoding {
            Encoding::Csv(rows) => io::Write::write_all(&mut target, rows.header())?,
            Encoding::JsonLines(_) => {}
            Encoding::Parquet(rows) => {
                return Ok(Self::Parquet(ParquetFile::new(target, rows.clone())?.into()));
            }
        }
        Ok(Self::Text(target))
    }

    pub fn append(&mut self, block: Block) -> io::Result<()> {
        match (self, block) {
            (Self::Text(target), Block::Rows(rows)) => io::Write::write_all(target, &rows),
            (Self::Text(_), Block::Pages(_)) => unreachable!("only a Parquet encoding packs pages"),
            (Self::Parquet(file), Block::Rows(rows)) => file.append_rows(&rows),
            (Self::Parquet(file), Block::Pages(pages)) => file.append_pages(pages),
        }
    }

    pub fn target(&mut self) -> &mut Target {
        match self {
            Self::Text(target) => target,
            Self::Parquet(file) => file.target(),
        }
    }

    /// Writes all that is left. The file still has its temporary name.
    pub fn finish(self) -> io::Result<Target> {
        match self {
            Self::Text(target) => Ok(target),
            Self::Parquet(file) => file.finish(),
        }
    }
}

/// Writes rows one at a time. A file appears when [`Self::finish`] succeeds, and not otherwise.
pub struct Writer {
    destination: Destination,
    encoding: Encoding,
    output: Output,
    encoded: Vec<u8>,
}

impl Writer {
    pub fn create(destination: Destination, format: Format, columns: &[Column]) -> Result<Self, WriteError> {
        let encoding = Encoding::new(format, columns);
        let output = Output::create(&destination, &encoding).map_err(destination.failed())?;
        Ok(Self { destination, encoding, output, encoded: Vec::new() })
    }

    /// `row` has a value or null for each column. After [`WriteError::Unfit`] the writer is still usable.
    pub fn write(&mut self, row: &[Value<'_>]) -> Result<(), WriteError> {
        self.encoding.encode(row, &mut self.encoded).map_err(|unfit| *unfit)?;
        if self.encoded.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Passes on the rows so far, for a reader of standard output who is waiting for them.
    pub fn flush(&mut self) -> Result<(), WriteError> {
        let block = self.encoding.pack(std::mem::take(&mut self.encoded));
        self.output.append(block).map_err(self.destination.failed())
    }

    pub fn finish(mut self) -> Result<(), WriteError> {
        self.flush()?;
        self.output.finish().and_then(Target::publish).map_err(self.destination.failed())
    }
}
