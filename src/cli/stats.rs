//! `glowscope stats`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{outputs, progress_through, unless_closed};
use crate::export::CsvWriter;
use crate::files::{self, FileKind};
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
    let mut rows = match &arguments.csv {
        Some(path) => files::create(path, FileKind::Csv).and_then(|file| CsvWriter::to_file(file, path)),
        None => CsvWriter::to_standard_output(),
    };
    while let Ok(writer) = &mut rows {
        let note = match notes.next_note() {
            Ok(Some(note)) => note,
            Ok(None) => break,
            Err(damage) => {
                // The frames before the damage are still of use.
                _ = rows.and_then(|writer| writer.finish(false));
                return Err(damage.into());
            }
        };
        if let Note::Frame(frame) = &note
            && let Err(error) = writer.push(frame)
        {
            rows = Err(error);
        }
        outline.add(note);
        progress.set_position(notes.position());
    }
    progress.finish_and_clear();
    let written = rows.and_then(|writer| writer.finish(outline.has_end));
    if unless_closed(written).with_context(|| format!("cannot write {name}"))? {
        outline.warn(&arguments.trace);
        if outline.frames.is_none() {
            crate::warn(
                "the trace has no frames: the program never swapped, or ended before the frames asked for",
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}
