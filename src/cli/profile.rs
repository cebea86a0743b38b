//! `glowscope profile`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{frames, outputs, print};
use crate::files::{self, FileKind};
use crate::profile::{Depth, FrameChoice, LoopedFrame, Method, Options, measure, page_of};
use crate::replay::{Outline, progress};

const STEPS: f64 = 1000.0;
/// The part of the progress bar that is for reaching the frame.
const SEEK_SHARE: f64 = 0.2;

/// Measures, on this device, where a frame's time goes: by pass, program and draw
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope run --call-sites --record game.gltrace -- ./game
  glowscope profile game.gltrace
  glowscope profile game.gltrace --frames 500 --html profile.html
  glowscope profile game.gltrace --json - | jq '.programs[0]'")]
pub struct Arguments {
    trace: PathBuf,
    /// Measure a typical frame among these [default: a typical frame of play]
    #[arg(long, visible_alias = "frame", value_name = "A..B", value_parser = frames::parse)]
    frames: Option<Range<u64>>,
    /// Write it as JSON too; with - or no file, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Write it as one self-contained page, with the picture and heat maps of overdraw
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How to time the parts of the frame [default: the first of these that adds up to it]
    #[arg(long)]
    method: Option<Method>,
    /// Repeat the measurements for about this long, to narrow their spread [default: up to 7, or 60 frames' time]
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u16).range(1..))]
    seconds: Option<u16>,
}

fn write(path: &Path, kind: FileKind, text: &str) -> Result<()> {
    files::write(path, kind, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (started, path) = (Instant::now(), &*arguments.trace);
    let prints_json = arguments.json.as_deref() == Some(Path::new("-"));
    let json_file = arguments.json.as_deref().filter(|_| !prints_json);
    outputs::check(&[(json_file, FileKind::Json), (arguments.html.as_deref(), FileKind::Html)], &[path])?;
    let mut recorded = Vec::new();
    let outline = Outline::read_with_frames(path, |frame| recorded.push(frame.into()))?;
    outline.replay_api(path)?;
    outline.warn_if_cut_off(path);
    ensure!(
        !recorded.is_empty(),
        "{} has no whole frame; for a program that never swaps, record with --frame-end",
        path.display()
    );
    let wanted = arguments.frames.unwrap_or(0..u64::MAX);
    outline.check_frames(path, &wanted)?;
    let choice = FrameChoice::typical(&recorded, &wanted)
        .with_context(|| format!("{} has none of those frames", path.display()))?;

    let bar = progress(STEPS as u64);
    let show = |share: f64| {
        bar.set_position((share * STEPS) as u64);
        Ok(())
    };
    let mut frame = LoopedFrame::load(path, &outline, &choice, &|done| show(done * SEEK_SHARE))?;
    let (deadline, frames, repeats) = match arguments.seconds {
        Some(seconds) => (Instant::now() + Duration::from_secs(seconds.into()), 0.0, 1000),
        None => (started + Duration::from_secs(7), 60.0, 15),
    };
    let options = Options { depth: Depth::Everything, method: arguments.method, deadline, frames, repeats };
    let profile = measure(path, &outline, &choice, &mut frame, &options, &|done| {
        show(SEEK_SHARE + done * (1.0 - SEEK_SHARE))
    })?;
    bar.finish_and_clear();
    frame.rig.player.warn_of_refusals();

    if let Some(path) = json_file {
        write(path, FileKind::Json, &(serde_json::to_string_pretty(&profile)? + "\n"))?;
    }
    if let Some(path) = &arguments.html {
        write(path, FileKind::Html, &page_of(&profile)?)?;
    }
    print(if prints_json { serde_json::to_string_pretty(&profile)? } else { profile.to_string() })?;
    Ok(ExitCode::SUCCESS)
}
