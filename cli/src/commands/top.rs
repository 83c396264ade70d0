//! `feedlog top`: the running pipeline, live in the terminal.

use std::io::{self, IsTerminal, Write, stdin, stdout};
use std::process::ExitCode;

use crossterm::style::{PrintStyledContent, Stylize};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};
use feedlog_common::program::{self, ConfigArgs, Usage};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::live::text::{self, Line, Tone};
use crate::live::{Picture, Watcher};
use crate::screen::harmless;

/// What stands before a chart on its line.
const CHART_LABEL_COLUMNS: usize = 22;

#[derive(clap::Args)]
#[command(
    after_help = "q quits. The arrow keys, or j and k, scroll.\n\nExample:\n  feedlog top --config market.yaml"
)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    if !stdout().is_terminal() || !stdin().is_terminal() {
        return Err(Usage("`top` needs a terminal; `feedlog status` prints the same once".into()).into());
    }
    let (stop, mut resized) = (program::stop_on_signal()?, signal(SignalKind::window_change())?);
    let mut pictures = Watcher::spawn(&pipeline)?;
    let mut screen = Screen::enter()?;
    let (mut keyboard, mut keys) = (tokio::io::stdin(), [0; 16]);
    loop {
        let picture = pictures.borrow_and_update().clone();
        screen.draw(&picture)?;
        tokio::select! {
            () = stop.cancelled() => break,
            changed = pictures.changed() => changed?,
            _ = resized.recv() => {}
            length = keyboard.read(&mut keys) => {
                if !screen.obey(&keys[..length?]) {
                    break;
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The whole terminal, given back as it was when this is dropped.
struct Screen {
    scrolled: usize,
}

impl Screen {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self { scrolled: 0 };
        execute!(stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)?;
        Ok(screen)
    }

    /// Returns false for a key that quits. Over a slow line several keys arrive at once.
    fn obey(&mut self, keys: &[u8]) -> bool {
        for key in keys {
            match key {
                // In raw mode Ctrl-C and Ctrl-D arrive as bytes.
                b'q' | 0x03 | 0x04 => return false,
                // The sequences of the arrow keys end in these capitals.
                b'j' | b'B' => self.scrolled += 1,
                b'k' | b'A' => self.scrolled = self.scrolled.saturating_sub(1),
                _ => {}
            }
        }
        !matches!(keys, [] | b"\x1b")
    }

    fn draw(&mut self, picture: &Picture) -> io::Result<()> {
        let (columns, rows) = terminal::size()?;
        let lines = lines(picture, columns.into());
        self.scrolled = self.scrolled.min(lines.len().saturating_sub(rows.into()));
        let mut shown = lines.into_iter().skip(self.scrolled);
        // One write, so that nothing flickers.
        let mut frame = Vec::new();
        for row in 0..rows {
            let (tone, line) = shown.next().unwrap_or((Tone::Plain, String::new()));
            let line: String = line.chars().take(columns.into()).collect();
            let line = match tone {
                Tone::Plain => line.stylize(),
                Tone::Heading => line.bold(),
                Tone::Good => line.green().bold(),
                Tone::Bad => line.red().bold(),
            };
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine), PrintStyledContent(line))?;
        }
        stdout().write_all(&frame).and_then(|()| stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // A terminal that has gone needs no restoring.
        let _ = execute!(stdout(), cursor::Show, terminal::EnableLineWrap, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

fn lines(Picture { status, history, error }: &Picture, columns: usize) -> Vec<Line> {
    let mut lines = match (error, status) {
        (Some(error), _) => vec![(Tone::Bad, harmless(&format!("out of date: {error}")))],
        (None, Some(status)) => text::verdict(status),
        (None, None) => vec![(Tone::Plain, "asking Kafka; q quits".into())],
    };
    if let Some(status) = status {
        lines.push((Tone::Plain, String::new()));
        lines.extend(text::charts(history, columns.saturating_sub(CHART_LABEL_COLUMNS)));
        lines.extend(text::tables(status));
    }
    lines
}
