//! `feedlog` in a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use nix::pty::{Winsize, openpty};
use tokio::process::{Child, Command};

use crate::program::built;
use crate::{Pipeline, until};

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn start(pipeline: &Pipeline, arguments: &[&str]) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Unlike the originals, the copies are not inherited by what other tests start.
        let [mut screen, keyboard] = [(); 2].map(|()| File::from(pty.master.try_clone().unwrap()));
        let [stdin, stdout, stderr] = [(); 3].map(|()| pty.slave.try_clone().unwrap());
        drop(pty);
        let mut command = Command::new(built("feedlog"));
        command.args(arguments).current_dir(pipeline.dir()).env_remove("FEEDLOG_CONFIG");
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(true).spawn().unwrap();

        let written = Arc::new(Mutex::new(Vec::new()));
        let (all, mut part) = (written.clone(), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(length @ 1..) = screen.read(&mut part) {
                all.lock().unwrap().extend(&part[..length]);
            }
        });
        Self { child, keyboard, written, reader }
    }

    /// All that the program has written, control sequences included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    pub async fn shows(&self, text: &str) {
        until(&format!("the terminal shows {text:?}"), async || self.written().contains(text)).await;
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the end, and returns the exit code with all that was written.
    pub async fn finish(mut self) -> (Option<i32>, String) {
        until("the program ends", async || self.child.try_wait().unwrap().is_some()).await;
        // The reader ends with the terminal's last user, which may be a process that inherited it by chance.
        let grace = std::time::Instant::now();
        until("its output is read", async || self.reader.is_finished() || grace.elapsed().as_secs() > 3)
            .await;
        (self.child.wait().await.unwrap().code(), self.written())
    }
}
