//! `glowscope report`.

mod chrome;
mod html;
mod predict;
mod text;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{frames, outputs, print, progress_through};
use crate::analysis::Report;
use crate::analysis::TraceAnalysis;
use crate::budget::FrameTable;
use crate::files::FileKind;
use crate::replay::Outline;
use crate::stats::DeviceInfo;
use crate::trace::{Event, Note, Notes, Reader};
use chrome::Timeline;
use predict::Prediction;

/// What is plotted and summed up.
const COLUMNS: [&str; 5] = ["frame_ms", "cpu_ms", "gpu_ms", "draws", "calls"];

/// Says what is wasteful in a trace, where in the source, and what mending it would save
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope run --call-sites --record game.gltrace -- ./game
  glowscope report game.gltrace
  glowscope report game.gltrace --frames 500..510 --html report.html
  glowscope report game.gltrace --json - | jq '.findings[0]'")]
pub struct Arguments {
    trace: PathBuf,
    /// Only these frames
    #[arg(long, value_name = "A..B", value_parser = frames::parse, default_value = "..")]
    frames: Range<u64>,
    /// Write it as JSON too; with - or no file, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Write it as one self-contained page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the frames and scopes as Chrome trace JSON, for Perfetto
    #[arg(long, value_name = "FILE")]
    chrome: Option<PathBuf>,
    /// Leave out what --optimize would save, which needs a GL driver
    #[arg(long)]
    no_predict: bool,
}

/// All that is said of a trace.
#[derive(Serialize)]
struct Study {
    trace: String,
    device: Option<DeviceInfo>,
    first_frame: u64,
    #[serde(flatten)]
    report: Report,
    has_call_sites: bool,
    optimizer: Vec<Prediction>,
    /// Why there are no predictions, or why they may be off.
    optimizer_note: Option<String>,
    #[serde(skip)]
    table: FrameTable,
}

/// The notes, with the stats of the frames that are wanted.
fn read_notes(arguments: &Arguments, mut timeline: Option<&mut Timeline>) -> Result<(Outline, FrameTable)> {
    let (mut notes, mut outline) = (Notes::open(&arguments.trace)?, Outline::default());
    let mut table = FrameTable::of_stats(|name| COLUMNS.contains(&name));
    while let Some(note) = notes.next_note()? {
        if let Note::Frame(frame) = &note
            && arguments.frames.contains(&frame.frame)
        {
            table.push(frame);
            timeline.iter_mut().try_for_each(|timeline| timeline.add_frame(frame))?;
        }
        outline.add(note);
    }
    outline.check_frames(&arguments.trace, &arguments.frames)?;
    Ok((outline, table))
}

fn analyze(
    path: &Path,
    outline: &Outline,
    frames: &Range<u64>,
    mut timeline: Option<&mut Timeline>,
) -> Result<Report> {
    let (mut reader, progress) = (Reader::open(path)?, progress_through(path));
    let (mut fed, mut now) = (TraceAnalysis::new(outline.contexts.values(), outline.first_frame()), 0);
    while let Some(event) = reader.next_event()? {
        match (&event, &mut timeline) {
            (&Event::Time(time), _) => now = time,
            (&Event::FrameEnd { frame, .. }, Some(timeline)) => {
                timeline.add_scopes(frame, now, fed.analysis.spans())?
            }
            _ => {}
        }
        fed.take(&event);
        if let Event::FrameEnd { frame, .. } = event {
            progress.set_position(reader.position());
            (frame < frames.start).then(|| fed.analysis.restart());
            if frame >= frames.end - 1 {
                break;
            }
        }
    }
    progress.finish_and_clear();
    ensure!(
        fed.calls > 0,
        "{} has no calls: the program made none through the proxy in the frames recorded",
        path.display()
    );
    if outline.frames.is_none() {
        crate::warn(
            "the trace has no frames, as the program never swapped or called end_frame; all its calls are taken as one",
        );
        fed.analysis.end_frame();
    }
    Ok(fed.analysis.finish(|site| outline.call_sites.get(&site).cloned().unwrap_or_default()))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let prints_json = arguments.json.as_deref() == Some(Path::new("-"));
    let json_file = arguments.json.as_ref().filter(|_| !prints_json);
    outputs::check(
        &[
            (json_file.map(PathBuf::as_path), FileKind::Json),
            (arguments.html.as_deref(), FileKind::Html),
            (arguments.chrome.as_deref(), FileKind::Json),
        ],
        &[&arguments.trace],
    )?;
    // A trace that cannot be read must not cost the user an earlier timeline.
    let (path, (outline, table)) = (&arguments.trace, read_notes(&arguments, None)?);
    let mut timeline = arguments.chrome.as_deref().map(Timeline::create).transpose()?;
    timeline.as_mut().map(|timeline| read_notes(&arguments, Some(timeline))).transpose()?;
    outline.warn_if_cut_off(path);
    let frames = table
        .frames
        .first()
        .zip(table.frames.last())
        .map_or(0..u64::MAX, |(&first, &last)| first..last.saturating_add(1).max(1));
    let (report, predicted) = std::thread::scope(|scope| {
        let predicting =
            (!arguments.no_predict).then(|| scope.spawn(|| predict::all(path, &outline, &table)));
        (
            analyze(path, &outline, &frames, timeline.as_mut()),
            predicting.map(|thread| thread.join().expect("a replay does not panic")),
        )
    });
    let (optimizer, optimizer_note) = match predicted {
        None => (Vec::new(), None),
        Some(Ok(predicted)) => predicted,
        Some(Err(error)) => (
            Vec::new(),
            Some(format!("What --optimize would save is not known: {}.", crate::stats::with_causes(&error))),
        ),
    };
    let study = Study {
        trace: path.file_name().unwrap_or_default().display().to_string(),
        device: outline.contexts.values().last().map(|context| context.device.clone()),
        first_frame: frames.start,
        report: report?,
        has_call_sites: !outline.call_sites.is_empty(),
        optimizer,
        optimizer_note,
        table,
    };
    let write = |path: &PathBuf, text: String| {
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    timeline.map(Timeline::finish).transpose()?;
    json_file.map(|path| write(path, serde_json::to_string_pretty(&study)? + "\n")).transpose()?;
    arguments.html.as_ref().map(|path| write(path, html::page(&study))).transpose()?;
    print(if prints_json { serde_json::to_string_pretty(&study)? } else { text::all(&study) })?;
    Ok(ExitCode::SUCCESS)
}
