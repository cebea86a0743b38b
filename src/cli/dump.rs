//! `glowscope dump`.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::{frames, progress_through, unless_closed};
use crate::replay::{Line, Outline};
use crate::trace::{Call, Event, Reader};

const WRITE_BYTES: usize = 64 << 10;

/// Prints a trace's calls
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope dump game.gltrace --frames 500 | less
  glowscope dump game.gltrace --function 'glDraw*,glBindTexture' --json")]
pub struct Arguments {
    trace: PathBuf,
    /// Only these frames
    #[arg(long, visible_alias = "frame", value_name = "A..B", value_parser = frames::parse, default_value = "..")]
    frames: Range<u64>,
    /// Only these functions, in any letter case; a name may end in *
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    function: Vec<String>,
    /// Only the calls that repeat the current value
    #[arg(long)]
    redundant: bool,
    /// Also the calls that the recorder made up, to rebuild state and pin locations
    #[arg(long)]
    synthetic: bool,
    /// One JSON object a line
    #[arg(long)]
    json: bool,
}

impl Arguments {
    fn wants(&self, call: &Call) -> bool {
        let matches = |pattern: &String| {
            let (pattern, name) = (pattern.trim(), call.name());
            [name, name.trim_start_matches("gl")].iter().any(|name| match pattern.strip_suffix('*') {
                Some(start) => name.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start)),
                None => name.eq_ignore_ascii_case(pattern),
            })
        };
        (self.synthetic || !call.synthetic)
            && (call.redundant || !self.redundant)
            && (self.function.is_empty() || self.function.iter().any(matches))
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (mut reader, mut stdout) = (Reader::open(&arguments.trace)?, std::io::stdout().lock());
    // A damaged trace is still dumped as far as it goes.
    let (outline, _) = Outline::read_part(&arguments.trace, |_| ())?;
    let progress = if std::io::IsTerminal::is_terminal(&stdout) {
        ProgressBar::hidden()
    } else {
        progress_through(&arguments.trace)
    };
    let (mut frame, mut number, mut context, mut found) = (outline.first_frame(), 0, 0, false);
    let mut line = Line::new(arguments.json);
    let outcome = loop {
        let event = match reader.next_event() {
            Ok(Some(event)) if frame < arguments.frames.end => event,
            ended => break ended.map(drop),
        };
        let is_in_range = frame >= arguments.frames.start;
        match event {
            Event::Call(call) => {
                if is_in_range && arguments.wants(&call) {
                    line.call(&call, frame, number, context);
                    found = true;
                }
                number += u64::from(!call.synthetic);
            }
            Event::FrameEnd { frame: ended, .. } => {
                if is_in_range && arguments.function.is_empty() {
                    line.remark(format_args!("end of frame {ended}"));
                }
                frame = ended.saturating_add(1);
            }
            Event::Context(id) => {
                context = id;
                if is_in_range && outline.contexts.len() > 1 {
                    line.remark(format_args!("context {id}"));
                }
            }
            _ => {}
        }
        if line.bytes.len() >= WRITE_BYTES {
            if !unless_closed(stdout.write_all(&line.bytes)).context("cannot write to standard output")? {
                return Ok(ExitCode::SUCCESS);
            }
            line.bytes.clear();
            progress.set_position(reader.position());
        }
    };
    progress.finish_and_clear();
    if unless_closed(stdout.write_all(&line.bytes).and_then(|()| stdout.flush()))
        .context("cannot write to standard output")?
    {
        outcome?;
        outline.warn(&arguments.trace);
        let recorded = outline.frames.map_or("no whole frame".into(), |frames| {
            format!("frames {}..{}", frames.start(), frames.end().saturating_add(1))
        });
        if !found {
            crate::warn(format!("no call matches; the trace has {recorded}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}
