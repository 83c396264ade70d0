//! Where an output's bytes go. A file is written under a hidden name beside its own, and renamed when whole.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::WriteError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    StandardOutput,
    File(PathBuf),
}

impl Destination {
    /// Where temporary files go. The system's temporary folder is often memory, so it comes second.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        match self {
            Self::StandardOutput => std::env::temp_dir(),
            Self::File(path) => folder_of(path).to_owned(),
        }
    }

    pub(crate) fn failed(&self) -> impl FnOnce(io::Error) -> WriteError {
        |source| WriteError::Io { destination: self.clone(), source }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandardOutput => f.write_str("standard output"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// It has no buffer: its callers write whole blocks.
pub(crate) enum Target {
    /// Standard output, a named pipe or a device: nothing that could be renamed.
    Stream(File),
    Terminal(File),
    File {
        temporary: NamedTempFile,
        path: PathBuf,
    },
}

impl Target {
    pub fn create(destination: &Destination) -> io::Result<Self> {
        let Destination::File(path) = destination else {
            let stream = File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
            return Ok(if stream.is_terminal() { Self::Terminal(stream) } else { Self::Stream(stream) });
        };
        // Renaming over a link would replace the link, and leave the file that it names as it was.
        let path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Ok(Self::Stream(File::options().write(true).open(path)?));
        }
        fs::create_dir_all(folder_of(&path))?;
        let temporary = tempfile::Builder::new()
            .prefix(&format!(".{}.", path.file_name().unwrap_or_default().display()))
            .suffix(".partial")
            .permissions(existing.map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions()))
            .tempfile_in(folder_of(&path))?;
        Ok(Self::File { temporary, path })
    }

    /// Waits until a file's bytes are on disk.
    pub fn sync(&self) -> io::Result<()> {
        match self {
            Self::File { temporary, .. } => temporary.as_file().sync_all(),
            Self::Stream(_) | Self::Terminal(_) => Ok(()),
        }
    }

    /// Gives a file its name.
    pub fn publish(self) -> io::Result<()> {
        if let Self::File { temporary, path } = self {
            temporary.persist(path)?;
        }
        Ok(())
    }

    /// From now on, a file that is never published stays under the temporary name that this returns.
    pub fn keep_if_unpublished(&mut self) -> Option<PathBuf> {
        let Self::File { temporary, .. } = self else { return None };
        temporary.disable_cleanup(true);
        Some(temporary.path().to_owned())
    }
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::Terminal(terminal) => terminal.write_all(inert(bytes).as_bytes()).map(|()| bytes.len()),
            Self::File { temporary, .. } => temporary.as_file_mut().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Spells out the characters that a terminal would obey.
fn inert(bytes: &[u8]) -> String {
    let mut shown = String::with_capacity(bytes.len());
    for c in String::from_utf8_lossy(bytes).chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_is_given_no_escape_sequence() {
        assert_eq!(super::inert("é\t\x1b[2J\u{9b}\r\n".as_bytes()), "é\t\\u{1b}[2J\\u{9b}\\r\n");
    }
}
