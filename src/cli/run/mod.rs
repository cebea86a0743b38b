//! `glowscope run`.

#[cfg(can_preload)]
mod collector;
#[cfg(can_preload)]
mod launch;
#[cfg(can_preload)]
mod library;
#[cfg(can_preload)]
mod live;
#[cfg(can_preload)]
mod named_file;
#[cfg(can_preload)]
mod process;
#[cfg(can_preload)]
mod program;
#[cfg(can_preload)]
mod signals;
#[cfg(can_preload)]
mod summary;
#[cfg(can_preload)]
mod symbols;
#[cfg(can_preload)]
mod tape;

use std::ffi::OsString;

#[cfg(can_preload)]
pub use launch::run;
#[cfg(can_preload)]
pub use signals::serve_if_witness;

use super::{Proxy, Record};

/// Profiles a dynamically linked GL or GLES program, unmodified (Linux)
#[derive(clap::Args)]
#[command(after_help = "\
The program's standard output, signals and exit status pass through. A summary goes to standard error.
If the program succeeds but a file could not be written whole, the exit status is 2.

Examples:
  glowscope run --csv frames.csv -- ./game --level 3
  glowscope run --optimize cache,batch -- cargo run --release
  glowscope run --record slow.gltrace --record-frames 500..510 -- ./game
  glowscope run --live -- supertux2")]
pub struct Arguments {
    #[command(flatten)]
    proxy: Proxy,
    #[command(flatten)]
    record: Record,
    /// What ends a frame, for a program that never swaps. glFrameTerminatorGREMEDY needs no option
    #[arg(long, value_name = "CALL", default_value = "swap")]
    frame_end: FrameEnd,
    /// Open the panel in a window of its own; its toggles switch the running program
    #[arg(long)]
    live: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FrameEnd {
    /// A swap of the main window
    Swap,
    /// glFlush
    Flush,
    /// glFinish
    Finish,
    /// The next glClear of the colour buffer
    Clear,
}

#[cfg(not(can_preload))]
pub fn run(_: Arguments) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("`glowscope run` needs Linux with glibc, on x86-64 or arm64; elsewhere, embed the library")
}
