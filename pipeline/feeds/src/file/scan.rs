//! Cuts one text into chunks of records, each with its line and its running hash.
//!
//! A block is read straight into the buffer that its chunk keeps, and only the unfinished record at its
//! end is copied. A record over the limit is hashed whole, so that raising the limit changes no id.

use std::io::{self, Read};
use std::sync::Arc;

use feedlog_model::config::Csv;
use feedlog_model::csv::{self, Ambiguity, Frame, Framer};
use feedlog_model::{Chunk, Context, fix, now_ns};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::mark::Mark;
use crate::{REFUSED_HEAD_BYTES, refusal};

/// Small enough that a chunk, its index and its output stay in a core's cache.
const BLOCK_BYTES: usize = 128 << 10;

/// How the texts of one feed are cut.
#[derive(Debug, Clone)]
pub(super) struct Rules {
    /// `None` for one message a line.
    pub csv: Option<Csv>,
    /// Records are FIX messages, wherever the lines end, and are counted in place of lines.
    pub fix: bool,
    pub max_record_bytes: usize,
    /// Without the hash, an id holds only the line.
    pub hashes: bool,
}

/// How far a call of [`Scanner::fill`] got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Filled {
    Block,
    /// The stream has nothing more for now.
    Pause,
    End,
}

pub(super) struct Scanner {
    rules: Rules,
    context: Arc<Context>,
    /// `None` until enough has been read to tell the layout.
    framer: Option<Cutter>,
    buffer: Vec<u8>,
    /// Has room for the next block's records, so that it need not grow.
    next: Option<Chunk>,
    read_bytes: u64,
    mark: Mark,
    /// Records that start on or before this line are hashed and not sent.
    last_skipped_line: u64,
    /// Where an earlier reading stopped, until this one has reached it with the same hash.
    unverified: Option<Mark>,
    oversize: Option<Box<Oversize>>,
}

enum Cutter {
    Lines(Framer),
    Fix(fix::Framer),
}

#[derive(Default)]
struct Oversize {
    beginning: Vec<u8>,
    bytes: usize,
    hasher: Xxh3Default,
}

impl Cutter {
    #[inline]
    fn frame(&mut self, text: &[u8], at_end: bool, mut emit: impl FnMut(Frame)) -> usize {
        match self {
            Self::Lines(framer) => framer.frame(text, at_end, emit),
            // A garbled message is sent like any other, and is rejected where it is decoded.
            Self::Fix(framer) => framer.frame(text, at_end, |frame, _| emit(frame)),
        }
    }
}

impl Scanner {
    /// Sends only the records after `resume`, and none at all unless the text up to it is unchanged.
    pub fn new(rules: Rules, context: Context, resume: Option<Mark>) -> Self {
        Self {
            framer: match rules.csv {
                Some(_) => None,
                None if rules.fix => Some(Cutter::Fix(fix::Framer::new(rules.max_record_bytes))),
                None => Some(Cutter::Lines(Framer::new(None, rules.max_record_bytes))),
            },
            rules,
            context: Arc::new(context),
            buffer: Vec::new(),
            next: None,
            read_bytes: 0,
            mark: Mark::default(),
            last_skipped_line: resume.map_or(0, |mark| mark.line),
            unverified: resume,
            oversize: None,
        }
    }

    /// It has the CSV layout once that is known.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn read_bytes(&self) -> u64 {
        self.read_bytes
    }

    /// Whether the text has turned out not to be the one that was read before.
    pub fn is_replaced(&self, filled: Filled) -> bool {
        self.unverified.is_some_and(|resume| filled == Filled::End || self.mark.line >= resume.line)
    }

    pub fn fill(&mut self, text: &mut dyn Read) -> io::Result<Filled> {
        let before = self.buffer.len();
        // Growing with the unfinished record keeps the work on a long one linear.
        let wanted = BLOCK_BYTES.max(before);
        self.buffer.reserve_exact(wanted);
        let result = text.take(wanted as u64).read_to_end(&mut self.buffer);
        self.read_bytes += (self.buffer.len() - before) as u64;
        match result {
            Ok(bytes) if bytes == wanted => Ok(Filled::Block),
            Ok(_) => Ok(Filled::End),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(Filled::Pause),
            Err(error) => Err(error),
        }
    }

    /// The records read so far, in chunks with the mark of their last record. A last line without a line
    /// end is held back unless the text `is_complete`.
    pub fn cut(&mut self, filled: Filled, is_complete: bool) -> Result<Vec<(Chunk, Mark)>, Ambiguity> {
        let at_end = filled == Filled::End && is_complete;
        let framer = match self.framer.take() {
            Some(framer) => Some(framer),
            None => self.detect(filled, at_end)?.map(Cutter::Lines),
        };
        let Some(mut framer) = framer else { return Ok(Vec::new()) };
        let mut block = std::mem::take(&mut self.buffer);
        let mut chunks = Vec::new();
        let mut open = self.next.take().unwrap_or_else(|| Chunk::new(self.context.clone(), 0));
        open.received_ns = now_ns();
        let (mut open_start, mut open_mark) = (0, self.mark);
        let done = framer.frame(&block, at_end, |frame| {
            let Frame { range, line, ends_record } = frame;
            let record = &block[range.clone()];
            if ends_record && record.len() <= self.rules.max_record_bytes && self.oversize.is_none() {
                if self.pass(line, || xxh3_128(record)) {
                    let span = range.start - open_start..range.end - open_start;
                    if self.rules.hashes {
                        open.mark(self.mark.id(), span);
                        open_mark = self.mark;
                    } else {
                        open.mark_line(line, span);
                    }
                }
            } else if let Some(refused) = self.refuse(record, line, ends_record) {
                let before = std::mem::replace(&mut open, Chunk::new(self.context.clone(), now_ns()));
                chunks.push((before.with_data(block[open_start..range.start].to_vec()), open_mark));
                chunks.push((refused, self.mark));
                open_start = range.end;
            }
        });
        if self.rules.fix && at_end && self.mark.line == 0 && self.read_bytes > 0 {
            tracing::warn!(file = ?self.context.source, "found no FIX message: nothing starts with 8=FIX");
        }
        self.framer = Some(framer);
        self.buffer = block.split_off(done);
        block.drain(..open_start);
        if block.len() < block.capacity() / 2 {
            block.shrink_to_fit();
        }
        self.next = (filled == Filled::Block).then(|| open.successor());
        chunks.push((open.with_data(block), open_mark));
        chunks.retain(|(chunk, _)| !chunk.is_empty());
        Ok(chunks)
    }

    /// Moves the mark over a record, and says whether the record is to be sent.
    #[inline(always)]
    fn pass(&mut self, line: u64, record_hash: impl FnOnce() -> u128) -> bool {
        self.mark.line = line;
        if self.rules.hashes {
            self.mark.absorb(record_hash());
        }
        if line > self.last_skipped_line {
            return self.unverified.is_none();
        }
        self.unverified.take_if(|resume| *resume == self.mark);
        false
    }

    /// Takes in a piece of an oversize record. Its last piece gives the record of the refusal.
    #[cold]
    fn refuse(&mut self, piece: &[u8], line: u64, ends_record: bool) -> Option<Chunk> {
        let oversize = self.oversize.get_or_insert_default();
        let room = REFUSED_HEAD_BYTES.min(self.rules.max_record_bytes) - oversize.beginning.len();
        oversize.beginning.extend(piece.iter().take(room));
        oversize.bytes += piece.len();
        oversize.hasher.update(piece);
        let oversize = self.oversize.take_if(|_| ends_record)?;
        self.pass(line, || oversize.hasher.digest128()).then(|| {
            let (bytes, limit) = (oversize.bytes, self.rules.max_record_bytes);
            let reason = format!("the record has {bytes} bytes, and `limits.message` allows {limit}");
            refusal(&self.context, self.mark.id(), now_ns(), &oversize.beginning, reason)
        })
    }

    /// Settles the CSV layout, or gives `None` while more lines could still change it.
    fn detect(&mut self, filled: Filled, at_end: bool) -> Result<Option<Framer>, Ambiguity> {
        let Some(settings) = &self.rules.csv else { return Ok(None) };
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let whole_lines = self.buffer.iter().rposition(is_line_end).map(|last| last + 1);
        let sample = &self.buffer[..whole_lines.filter(|_| !at_end).unwrap_or(self.buffer.len())];
        let wanted_lines = settings.skip.unwrap_or(0).saturating_add(match filled {
            Filled::Block => csv::SAMPLE_RECORDS as u64,
            // A slow stream is not kept waiting, unless its second line could unmask a header.
            Filled::Pause if settings.header.is_none() => 2,
            Filled::Pause | Filled::End => 1,
        });
        let lines = sample.split_inclusive(is_line_end).filter(|line| line.len() > 1).zip(0..wanted_lines);
        let has_enough = whole_lines.is_some() && lines.count() as u64 == wanted_lines;
        if !(has_enough || at_end || self.buffer.len() > self.rules.max_record_bytes) {
            return Ok(None);
        }
        let beginning = csv::detect(sample, settings)?;
        if beginning.skips_doubtful_rows && self.unverified.is_none() && !self.context.source.is_empty() {
            let (file, line) = (&self.context.source, beginning.last_header_line);
            tracing::warn!(
                ?file,
                "took line {line} for the header and skipped all up to it; see `csv.header` and `csv.skip`"
            );
        }
        let framer = Framer::new(Some(beginning.layout.delimiter), self.rules.max_record_bytes);
        self.last_skipped_line = self.last_skipped_line.max(beginning.last_header_line);
        Arc::make_mut(&mut self.context).csv = Some(beginning.layout);
        Ok(Some(framer))
    }
}
