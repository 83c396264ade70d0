//! What a message's record carries besides its bytes, and which partition it goes to.

use std::ops::Range;
use std::sync::Arc;

use feedlog_model::id::hash_parts;
use feedlog_model::key::FieldReader;
use feedlog_model::{Chunk, Context, header};

/// A longer key is cut to this. Equal keys still meet in one partition, and a record still fits its limit.
const LONGEST_KEY_BYTES: usize = 1024;

/// The ranges are of the [`Labeller`]'s bytes.
pub struct Label {
    /// With a key this is only a forecast: librdkafka decides, as it learns of added partitions.
    pub partition: u32,
    key: Option<Range<u32>>,
    header: Range<u32>,
}

/// What the records of one context share.
struct Shared {
    context: Arc<Context>,
    header: header::Encoder,
    /// Where messages without a key go, so that each sub-flow and file keeps its order.
    partition: u32,
}

pub struct Labeller {
    partitions: u32,
    key: Option<FieldReader>,
    shared: Option<Shared>,
    bytes: Vec<u8>,
}

impl Labeller {
    pub fn new(partitions: u32, key: Option<FieldReader>) -> Self {
        Self { partitions, key, shared: None, bytes: Vec::new() }
    }

    /// Makes all earlier labels void.
    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn label(&mut self, chunk: &Chunk, index: usize) -> Label {
        let (context, message) = (&chunk.context, chunk.message(index));
        self.shared.take_if(|shared| !Arc::ptr_eq(&shared.context, context));
        let shared = self.shared.get_or_insert_with(|| {
            let spread = hash_parts(&[context.source.as_bytes()]) as u32;
            let partition = spread.wrapping_add(context.subflow) % self.partitions;
            Shared { context: context.clone(), header: header::Encoder::new(context), partition }
        });
        let key = self.key.as_mut().and_then(|key| key.read(message.bytes, context.csv.as_ref()));
        let key = key.map(|key| &key[..key.len().min(LONGEST_KEY_BYTES)]);
        let as_java = |key| (murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff) % self.partitions;
        let mut keep = |bytes: &[u8]| {
            let start = self.bytes.len() as u32;
            self.bytes.extend_from_slice(bytes);
            start..self.bytes.len() as u32
        };
        Label {
            partition: key.map_or(shared.partition, as_java),
            key: key.map(&mut keep),
            header: keep(shared.header.encode(message.id, message.received_ns)),
        }
    }

    pub fn key(&self, label: &Label) -> Option<&[u8]> {
        label.key.as_ref().map(|range| self.slice(range))
    }

    pub fn header(&self, label: &Label) -> &[u8] {
        self.slice(&label.header)
    }

    fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }
}
