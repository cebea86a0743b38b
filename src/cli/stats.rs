//! `glowscope stats`.

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{outputs, progress_through, unless_closed};
use crate::export::RowWriter;
use crate::files::FileKind;
use crate::replay::Outline;
use crate::trace::{Note, Notes};

/// Prints a trace's frames as CSV, as the live run counted and timed them. It needs no GL driver
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  glowscope stats game.gltrace --csv game.csv")]
pub struct Arguments {
    trace: PathBuf,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    outputs::check(&[(arguments.csv.as_deref(), FileKind::Csv)], &[&arguments.trace])?;
    let (mut notes, mut outline, progress) =
        (Notes::open(&arguments.trace)?, Outline::default(), progress_through(&arguments.trace));
    let name = arguments.csv.as_ref().map_or("standard output".into(), |path| path.display().to_string());
    let output: Box<dyn Write> = match &arguments.csv {
        Some(path) => Box::new(
            crate::files::create(path, FileKind::Csv).with_context(|| format!("cannot write {name}"))?,
        ),
        None => Box::new(std::io::stdout().lock()),
    };
    let mut rows = RowWriter::new(BufWriter::new(output));
    let mut written = rows.header();
    while let Some(note) = notes.next_note()?.filter(|_| written.is_ok()) {
        if let Note::Frame(frame) = &note {
            written = rows.frame(frame);
        }
        outline.add(note);
        progress.set_position(notes.position());
    }
    progress.finish_and_clear();
    if unless_closed(written.and_then(|()| rows.flush())).with_context(|| format!("cannot write {name}"))? {
        outline.warn(&arguments.trace);
        outline.frames.is_none().then(|| {
            crate::warn(
                "the trace has no frames: the program never swapped, or ended before the frames asked for",
            )
        });
    }
    Ok(ExitCode::SUCCESS)
}
