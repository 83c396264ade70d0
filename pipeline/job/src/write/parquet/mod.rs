//! Parquet with exact decimals and nanosecond times.
//!
//! The library writes page headers and the footer. The pages themselves are built here, so that the
//! threads that made the rows also compress them, and the file's one writer only joins bytes.

mod rows;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use self::rows::Bounds;
pub(crate) use self::rows::{Pages, ParquetRows};
use super::Target;

/// Fewer bytes of rows than this wait for more, or a slow feed would make a page of each row.
pub(super) const MIN_PAGE_BYTES: usize = 16 << 10;
/// A row group is held in memory until it is whole.
const ROW_GROUP_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 256 << 10;

pub(crate) struct ParquetFile {
    rows: ParquetRows,
    writer: SerializedFileWriter<Target>,
    unpacked: Vec<u8>,
    group: Vec<Pages>,
    group_bytes: usize,
    group_rows: usize,
}

impl ParquetFile {
    pub fn new(target: Target, rows: ParquetRows) -> io::Result<Self> {
        if let Target::Terminal(_) = target {
            return Err(io::Error::other("Parquet is not text; redirect it to a file"));
        }
        let schema = rows.schema().map_err(to_io)?;
        let writer = SerializedFileWriter::new(target, Arc::new(schema), Arc::default()).map_err(to_io)?;
        Ok(Self { rows, writer, unpacked: Vec::new(), group: Vec::new(), group_bytes: 0, group_rows: 0 })
    }

    pub fn append_rows(&mut self, encoded: &[u8]) -> io::Result<()> {
        self.unpacked.extend_from_slice(encoded);
        if self.unpacked.len() >= 8 * MIN_PAGE_BYTES { self.pack() } else { Ok(()) }
    }

    pub fn append_pages(&mut self, pages: Pages) -> io::Result<()> {
        self.pack()?;
        self.group_bytes += pages.bytes();
        self.group_rows += pages.rows;
        self.group.push(pages);
        if self.group_bytes >= ROW_GROUP_BYTES || self.group_rows >= ROW_GROUP_ROWS {
            self.write_group().map_err(to_io)?;
        }
        Ok(())
    }

    pub fn target(&mut self) -> &mut Target {
        self.writer.inner_mut()
    }

    pub fn finish(mut self) -> io::Result<Target> {
        self.pack()?;
        if !self.group.is_empty() {
            self.write_group().map_err(to_io)?;
        }
        self.writer.into_inner().map_err(to_io)
    }

    fn pack(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.unpacked) {
            encoded if encoded.is_empty() => Ok(()),
            encoded => self.append_pages(self.rows.pack(&encoded)),
        }
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let descriptors = self.writer.schema_descr().columns().to_vec();
        let mut group = self.writer.next_row_group()?;
        for (column, descriptor) in descriptors.into_iter().enumerate() {
            let (bytes, description) = column_chunk(&self.group, column, descriptor)?;
            group.append_column(&bytes, description)?;
        }
        group.close()?;
        self.group.clear();
        (self.group_bytes, self.group_rows) = (0, 0);
        Ok(())
    }
}

/// One column of a row group: its pages with their headers, and what the footer says of them.
fn column_chunk(
    group: &[Pages],
    column: usize,
    descriptor: ColumnDescPtr,
) -> Result<(Bytes, ColumnCloseResult), ParquetError> {
    let capacity = group.iter().map(|pages| pages.columns[column].compressed.len() + 32).sum();
    let mut sink = TrackedWrite::new(Vec::with_capacity(capacity));
    let mut writer = SerializedPageWriter::new(&mut sink);
    let (mut rows, mut nulls, mut uncompressed_bytes, mut bounds) = (0, 0, 0, Bounds::EMPTY);
    for pages in group {
        let page = &pages.columns[column];
        let data = Page::DataPage {
            buf: page.compressed.clone(),
            num_values: pages.rows as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        uncompressed_bytes +=
            writer.write_page(CompressedPage::new(data, page.uncompressed_bytes))?.uncompressed_size;
        rows += pages.rows as u64;
        nulls += page.nulls;
        bounds = bounds.union(page.bounds);
    }
    let bytes = Bytes::from(sink.into_inner()?);
    let mut metadata = ColumnChunkMetaData::builder(descriptor.clone())
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_compression(Compression::SNAPPY)
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed_bytes as i64)
        .set_data_page_offset(0);
    if let Some((min, max)) = bounds.get() {
        metadata = metadata.set_statistics(match descriptor.physical_type() {
            parquet::basic::Type::INT32 => {
                Statistics::int32(Some(min as i32), Some(max as i32), None, Some(nulls), false)
            }
            _ => Statistics::int64(Some(min), Some(max), None, Some(nulls), false),
        });
    }
    let description = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows,
        metadata: metadata.build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, description))
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |io: Box<io::Error>| *io)
        }
        other => io::Error::other(other),
    }
}
