//! `feedlog console`: the web page, until interrupted.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use feedlog_common::program::{self, ConfigArgs, Usage, address};
use feedlog_model::config::{ListenerTls, Secret};
use serde_json::json;

use crate::console::{self, Access};
use crate::screen::print_json;

/// An argument would show the token to everyone who can list processes.
const TOKEN_VARIABLE: &str = "FEEDLOG_CONSOLE_TOKEN";

#[derive(clap::Args)]
#[command(
    after_help = "On any address but loopback it needs a token, from FEEDLOG_CONSOLE_TOKEN or --token-file, \
    or else --auth none.\n\n\
    Examples:\n  feedlog console\n  \
    feedlog console --listen 0.0.0.0:7878 --token-file token --tls-cert cert.pem --tls-key key.pem"
)]
pub struct Args {
    /// Where to listen [default: 127.0.0.1:7878, or any free port if that one is taken]
    #[arg(long, env = "FEEDLOG_CONSOLE", value_name = "HOST:PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// A file with the token that visitors must give
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Let in, without a token, everyone who can reach the address
    #[arg(long, value_parser = ["none"], conflicts_with = "token_file")]
    auth: Option<String>,
    /// A DNS name by which visitors reach a console that has no token; repeat it for several
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Serve HTTPS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key", value_parser = absolute)]
    tls_cert: Option<String>,
    /// The PEM file of its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", value_parser = absolute)]
    tls_key: Option<String>,
    /// Show the settings, and refuse to change them
    #[arg(long)]
    read_only: bool,
    /// Print the address as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (pipeline, stop) = (args.config.load()?, program::stop_on_signal()?);
    let token = args.token()?;
    if let Some(open) =
        args.listen.filter(|at| !at.ip().is_loopback() && token.is_none() && args.auth.is_none())
    {
        let remedy = format!("set {TOKEN_VARIABLE} or --token-file, or say --auth none");
        return Err(
            Usage(format!("on {open}, others could read the data and pause the feeds; {remedy}")).into()
        );
    }
    let tls = args.tls_cert.zip(args.tls_key).map(|(cert, key)| ListenerTls { cert, key, client_ca: None });
    let access = Access { token, hosts: args.allow_host, read_only: args.read_only, tls };
    let url = console::serve(&pipeline, args.listen, access).await?;
    match args.json {
        true => print_json(&json!({ "console": url }))?,
        false => println!("The console is on {url}"),
    }
    stop.cancelled().await;
    Ok(ExitCode::SUCCESS)
}

/// An argument's path starts at the working folder, and not at the pipeline file's.
fn absolute(path: &str) -> std::io::Result<String> {
    Ok(std::path::absolute(path)?.display().to_string())
}

impl Args {
    fn token(&self) -> Result<Option<Secret>, Usage> {
        let read = |file: &PathBuf| {
            std::fs::read_to_string(file)
                .map_err(|error| Usage(format!("cannot read {}: {error}", file.display())))
        };
        let token = self.token_file.as_ref().map(read).transpose()?.or(std::env::var(TOKEN_VARIABLE).ok());
        match token.as_deref().map(str::trim) {
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Usage("the console's token must be printable ASCII without spaces, and not empty".into()))
            }
            token => Ok(token.map(Secret::new)),
        }
    }
}
