//! `glowscope view`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

/// Opens a trace in a window: its frames, passes and calls, and the state and the picture at any draw
#[derive(clap::Args)]
#[command(after_help = "\
Keys: W worst frame, Left/Right frame, P/N draw, Up/Down call, / search,
      1/2/3 picture, overdraw or depth, H highlight, Esc quit

Example:
  glowscope view game.gltrace --frame 500")]
pub struct Arguments {
    trace: PathBuf,
    /// Start at the end of this frame [default: the slowest]
    #[arg(long, value_name = "N")]
    frame: Option<u64>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    crate::viewer::open(&arguments.trace, arguments.frame)?;
    Ok(ExitCode::SUCCESS)
}
