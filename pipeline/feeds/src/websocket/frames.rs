//! WebSocket frames to messages and back, without I/O.
//!
//! The decoder takes whatever one read brought, so a read costs one hand-over however many messages it
//! holds. A message over the limit is skipped as it streams by, in fragments or not.

use soketto::Parsing;
use soketto::base::{Codec, Header, OpCode};

use crate::bounded::{Pieces, Whole};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Incoming<'a> {
    Data(Whole<'a>),
    Ping(&'a [u8]),
    Pong,
    Close { code: Option<u16>, reason: &'a [u8] },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FrameError {
    #[error(transparent)]
    Header(#[from] soketto::base::Error),
    #[error("a frame is masked, or does not fit the fragments before it")]
    OutOfPlace,
}

pub(super) struct Decoder {
    codec: Codec,
    message: Pieces,
    /// A fragment has come, and the message's last frame has not begun.
    fragmented: bool,
    /// What is still to come of a data frame's payload.
    remaining_bytes: Option<usize>,
}

impl Decoder {
    pub fn new(limit_bytes: usize) -> Self {
        let mut codec = Codec::new();
        codec.set_max_data_size(usize::MAX);
        Self { codec, message: Pieces::new(limit_bytes), fragmented: false, remaining_bytes: None }
    }

    /// Returns how many bytes it is done with. The rest is a part of a header or of a control frame, and
    /// must begin the next input.
    pub fn decode(&mut self, input: &[u8], mut emit: impl FnMut(Incoming<'_>)) -> Result<usize, FrameError> {
        let mut rest = input;
        loop {
            if let Some(remaining) = self.remaining_bytes.take() {
                let Some((payload, after)) = rest.split_at_checked(remaining) else {
                    self.message.add(rest);
                    self.remaining_bytes = Some(remaining - rest.len());
                    return Ok(input.len());
                };
                rest = after;
                if self.fragmented {
                    self.message.add(payload);
                } else {
                    self.message.finish(payload, |whole| emit(Incoming::Data(whole)));
                }
            }
            let Parsing::Done { value: header, offset } = self.codec.decode_header(rest)? else { break };
            if header.is_masked() {
                return Err(FrameError::OutOfPlace);
            }
            if header.opcode().is_control() {
                let Some((payload, after)) = rest[offset..].split_at_checked(header.payload_len()) else {
                    break;
                };
                rest = after;
                match header.opcode() {
                    OpCode::Ping => emit(Incoming::Ping(payload)),
                    OpCode::Close => emit(Incoming::Close {
                        code: payload.first_chunk().copied().map(u16::from_be_bytes),
                        reason: payload.get(2..).unwrap_or_default(),
                    }),
                    _ => emit(Incoming::Pong),
                }
            } else if self.fragmented == (header.opcode() == OpCode::Continue) {
                rest = &rest[offset..];
                self.fragmented = !header.is_fin();
                self.remaining_bytes = Some(header.payload_len());
            } else {
                return Err(FrameError::OutOfPlace);
            }
        }
        Ok(input.len() - rest.len())
    }
}

/// A client's frame.
pub(super) fn encode(opcode: OpCode, payload: &[u8]) -> Vec<u8> {
    let mut header = Header::new(opcode);
    header.set_masked(true).set_mask(rand::random()).set_payload_len(payload.len());
    let mut frame = [Codec::new().encode_header(&header), payload].concat();
    let start = frame.len() - payload.len();
    Codec::apply_mask(&header, &mut frame[start..]);
    frame
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(opcode: OpCode, fin: bool, payload: &[u8]) -> Vec<u8> {
        let mut header = Header::new(opcode);
        header.set_fin(fin).set_payload_len(payload.len());
        [Codec::new().encode_header(&header), payload].concat()
    }

    #[test]
    fn any_cutting_of_the_stream_gives_the_same_messages() {
        let stream = [
            frame(OpCode::Text, true, b"one"),
            frame(OpCode::Text, false, b"t"),
            frame(OpCode::Ping, true, b"hi"),
            frame(OpCode::Continue, true, b"wo"),
            frame(OpCode::Binary, false, &[b'x'; 1500]),
            frame(OpCode::Continue, false, &[b'y'; 1500]),
            frame(OpCode::Continue, true, b"z"),
            frame(OpCode::Text, true, &[b'x'; 2001]),
            frame(OpCode::Text, true, b""),
            frame(OpCode::Text, true, &[b'x'; 2000]),
            frame(OpCode::Close, true, &1008u16.to_be_bytes()),
        ]
        .concat();
        let head = Incoming::Data(Whole::Oversize(&[b'x'; 1024]));
        let message = |bytes| Incoming::Data(Whole::Message(bytes));
        let (ping, close) = (Incoming::Ping(b"hi"), Incoming::Close { code: Some(1008), reason: b"" });
        let expected = [
            &message(b"one"),
            &ping,
            &message(b"two"),
            &head,
            &head,
            &message(b""),
            &message(&[b'x'; 2000]),
            &close,
        ];
        for read_bytes in [1, 2, 3, 7, 100, 1499, 10_000] {
            let (mut decoder, mut buffer, mut expected) = (Decoder::new(2000), Vec::new(), expected.iter());
            for read in stream.chunks(read_bytes) {
                buffer.extend_from_slice(read);
                let used = decoder.decode(&buffer, |incoming| assert_eq!(Some(&&incoming), expected.next()));
                buffer.drain(..used.unwrap());
            }
            assert_eq!(expected.next(), None);
        }
    }
}
