//! Standard input and named pipes, read so that waiting for them never holds up a shutdown.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use feedlog_model::config::TextEncoding;

use super::{STANDARD_INPUT, open};

const BLOCK_BYTES: usize = 64 << 10;
const QUEUED_BLOCKS: usize = 4;
/// The longest that a line waits for others to fill its chunk.
const LINGER: Duration = Duration::from_millis(100);

/// A reader that fails with `WouldBlock` at least every [`LINGER`] while its stream has nothing to give.
pub(super) struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
    pause_at: Instant,
}

impl Pipe {
    pub fn open(path: &Path, encoding: Option<TextEncoding>) -> io::Result<Self> {
        let (sender, blocks) = sync_channel(QUEUED_BLOCKS);
        let path = path.to_owned();
        // Never joined: a read of a silent pipe cannot be interrupted.
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            if let Err(error) = pump(&path, encoding, &sender) {
                sender.send(Err(error)).ok();
            }
        })?;
        Ok(Self { blocks, block: Cursor::default(), pause_at: Instant::now() + LINGER })
    }
}

fn pump(
    path: &Path,
    encoding: Option<TextEncoding>,
    sender: &SyncSender<io::Result<Vec<u8>>>,
) -> io::Result<()> {
    let mut text = match path == Path::new(STANDARD_INPUT) {
        true => open::text(io::stdin(), encoding)?,
        false => open::text(File::open(path)?, encoding)?,
    };
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match text.read(&mut block) {
            Ok(0) => return Ok(()),
            Ok(bytes) if sender.send(Ok(block[..bytes].to_vec())).is_err() => return Ok(()),
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            match self.blocks.recv_timeout(self.pause_at.saturating_duration_since(Instant::now())) {
                Ok(block) => self.block = Cursor::new(block?),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) => {
                    self.pause_at = Instant::now() + LINGER;
                    return Err(io::ErrorKind::WouldBlock.into());
                }
            }
        }
        self.block.read(buffer)
    }
}
