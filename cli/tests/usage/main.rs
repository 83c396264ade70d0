//! The commands that need no server, as a user calls them, and the manual.
#![cfg(test)]

mod check;
mod docs;
mod help;
mod init;
mod reference;
mod test;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// An empty folder in which to call `feedlog`.
struct Folder(TempDir);

#[derive(Debug)]
struct Outcome {
    code: i32,
    out: String,
    log: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_feedlog"));
        command.args(shell_words::split(arguments).unwrap()).current_dir(&self.0).env_clear();
        command
    }

    fn call(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, log }
    }

    /// Checks the exit code, and that each of `parts` was printed. Returns standard output.
    #[track_caller]
    fn is(self, code: i32, parts: &[&str]) -> String {
        let printed = format!("{}{}", self.out, self.log);
        assert_eq!(self.code, code, "{printed}");
        for part in parts {
            assert!(printed.contains(part), "`{part}` is not in\n{printed}");
        }
        self.out
    }
}
