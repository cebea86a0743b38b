//! The command line.

mod bench;
mod demo;
mod run;
mod screenshot;
mod stage;
mod table;
mod window;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Bad usage or input, as clap also reports it.
const BAD_INPUT: u8 = 2;

/// A GL draw-call profiler and optimising proxy.
#[derive(Parser)]
#[command(
    name = "glowscope",
    version,
    after_help = "\
Examples:
  glowscope demo
  glowscope demo --headless --frames 300 --optimize cache,batch --csv frames.csv
  glowscope run --csv frames.csv -- ./game
  glowscope bench --sprites 2000"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Arguments),
    Bench(bench::Arguments),
    Run(run::Arguments),
}

/// What every command that goes through the proxy takes.
#[derive(clap::Args)]
struct Proxy {
    /// What the proxy does: off, all, or a comma list of cache, batch and textures
    #[arg(long, value_name = "LIST", default_value = "off")]
    optimize: crate::Optimize,
    /// Write a row for each frame to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<std::path::PathBuf>,
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo(arguments) => demo::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
Command::Run(arguments) => run::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        crate::warn(format!("{error:#}"));
        ExitCode::from(BAD_INPUT)
    })
}

/// Prints a result. A reader that has closed the pipe has all that it wants.
fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}

/// Checks that a file can be written, before any work is done, without harming one that is there.
fn check_writable(path: &std::path::Path) -> anyhow::Result<()> {
    use anyhow::Context;
    let existed = path.symlink_metadata().is_ok();
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    if !existed {
        std::fs::remove_file(path)?;
    }
    Ok(())
}
