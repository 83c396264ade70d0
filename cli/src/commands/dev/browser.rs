//! Shows the console in the user's browser.

use std::io::{IsTerminal, stdout};
use std::process::Stdio;

/// Does nothing where no person at a desktop started us. The address is printed in any case.
pub fn open(url: &str) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let opener = match variable("BROWSER") {
        _ if !stdout().is_terminal() => return,
        Some(browser) => browser,
        None if cfg!(target_os = "macos") => "open".into(),
        None if variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some() => "xdg-open".into(),
        None => return,
    };
    let mut command = tokio::process::Command::new(&opener);
    // In a group of its own, a browser that this starts outlives our Ctrl-C.
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    if let Err(error) = command.spawn() {
        tracing::warn!("cannot open the console with {}: {error}", opener.display());
    }
}
