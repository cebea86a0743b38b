//! The command line.

#[cfg(target_os = "android")]
mod android;
mod bench;
mod check;
mod demo;
mod diff;
mod dump;
mod frame_table;
mod frames;
mod outputs;
mod profile;
mod replay;
mod report;
mod run;
mod stale;
mod stats;
mod trim;
mod verify;
mod view;

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::replay::{progress, progress_through};
use crate::trace::RecordOptions;
#[cfg(target_os = "android")]
pub use android::{AndroidApp, android_main};

const CHECK_FAILED: u8 = 1;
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
  glowscope run --call-sites --record game.gltrace -- ./game
  glowscope profile game.gltrace
  glowscope report game.gltrace
  glowscope check game.gltrace --max draws=100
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
    Replay(replay::Arguments),
    Trim(trim::Arguments),
    Dump(dump::Arguments),
    Stats(stats::Arguments),
    Report(report::Arguments),
    Profile(profile::Arguments),
    View(view::Arguments),
    Verify(verify::Arguments),
    Check(check::Arguments),
    Diff(diff::Arguments),
    /// Prints completions for a shell
    #[command(after_help = "\
Examples:
  glowscope completions bash > ~/.local/share/bash-completion/completions/glowscope
  glowscope completions fish > ~/.config/fish/completions/glowscope.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// What every command that goes through the proxy takes.
#[derive(clap::Args)]
struct Proxy {
    /// What the proxy does: off, auto, all, or a comma list of cache, batch and textures
    #[arg(long, value_name = "LIST", default_value = "off")]
    optimize: crate::stats::Optimize,
    /// Write a row for each frame to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

/// What every command that runs a live program takes.
#[derive(clap::Args)]
struct Record {
    /// Record a trace to this file (.gltrace)
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Record only these frames, from A up to but without B; either end may be left out
    #[arg(long, value_name = "A..B", value_parser = frames::parse, requires = "record")]
    record_frames: Option<Range<u64>>,
    /// Leave out the contents of buffers and textures; such a trace cannot be replayed
    #[arg(long, requires = "record")]
    no_payloads: bool,
    /// Sample where calls are made, so that findings name source lines; the program needs debug info
    #[arg(long)]
    call_sites: bool,
}

impl Record {
    fn options(&self) -> RecordOptions {
        RecordOptions {
            frames: self.record_frames.clone().unwrap_or(0..u64::MAX),
            payloads: !self.no_payloads,
        }
    }
}

pub fn main() -> ExitCode {
    #[cfg(can_preload)]
    run::serve_if_witness();
    let outcome = match Cli::parse().command {
        Command::Demo(arguments) => demo::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Trim(arguments) => trim::run(arguments),
        Command::Dump(arguments) => dump::run(arguments),
        Command::Stats(arguments) => stats::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Profile(arguments) => profile::run(arguments),
        Command::View(arguments) => view::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "glowscope", &mut script);
            print(String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        crate::warn(crate::stats::with_causes(&error));
        ExitCode::from(BAD_INPUT)
    })
}

/// Gives `false` if the reader has closed the pipe, which means that it has all it wants.
fn unless_closed(written: std::io::Result<()>) -> std::io::Result<bool> {
    written
        .map(|()| true)
        .or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(false) } else { Err(error) })
}

fn print(text: impl std::fmt::Display) -> Result<()> {
    unless_closed(writeln!(std::io::stdout(), "{text}")).map(drop).context("cannot write to standard output")
}
