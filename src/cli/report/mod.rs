//! `glowscope report`.

mod chrome;
mod html;
mod predict;
mod text;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{frames, outputs, print};
use crate::analysis::{Analysis, Prices, Report, TraceAnalysis};
use crate::budget::FrameTable;
use crate::files::{self, FileKind};
use crate::gl::{Category, Command};
use crate::profile::{Depth, FrameChoice, LoopedFrame, Options, Profile, measure};
use crate::replay::{Outline, progress_through};
use crate::stats::{Bound, DeviceInfo, FrameSample, Verdict, quantile, typical_frames, with_causes};
use crate::trace::{Event, Note, Notes, Reader};
use chrome::Timeline;
use predict::Prediction;

/// What is plotted and summed up.
const COLUMNS: [&str; 8] =
    ["frame_ms", "cpu_ms", "gpu_ms", "draws", "calls", "program_ms", "gl_ms", "swap_ms"];
/// A shorter trace is taken whole, loading and all.
const MIN_FRAMES_OF_PLAY: usize = 8;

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
    /// Only these frames [default: those after loading]
    #[arg(long, value_name = "A..B", value_parser = frames::parse)]
    frames: Option<Range<u64>>,
    /// Write it as JSON too; with - or no file, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Write it as one self-contained page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the frames and scopes as Chrome trace JSON, for Perfetto
    #[arg(long, value_name = "FILE")]
    chrome: Option<PathBuf>,
    /// Leave out what needs a replay: the cost of drawing, and what --optimize would save
    #[arg(long)]
    no_predict: bool,
}

/// All that is said of a trace.
#[derive(Serialize)]
struct Study {
    bound: Option<Bound>,
    trace: String,
    device: Option<DeviceInfo>,
    first_frame: u64,
    /// The frames before that one which were left out as loading.
    loading_frames: u64,
    /// What recording added to a typical frame, if the trace tells.
    recording_ms: Option<f64>,
    #[serde(flatten)]
    report: Report,
    has_call_sites: bool,
    optimizer: Vec<Prediction>,
    /// Why there are no predictions, or why they may be off.
    optimizer_note: Option<String>,
    #[serde(skip)]
    table: FrameTable,
    #[serde(skip)]
    profile: Option<Profile>,
}

/// Where play starts: after the last slow frame that comes before the first typical one.
fn after_loading(recorded: &[FrameSample]) -> u64 {
    let typical = typical_frames(recorded);
    let Some(first) = typical.first() else { return 0 };
    let usual_ms = quantile(&mut typical.iter().map(|each| each.frame_ms).collect::<Vec<_>>(), 0.5);
    let before = recorded.iter().take_while(|each| each.frame < first.frame);
    let last_loading = before.enumerate().filter(|(_, each)| each.frame_ms > 2.0 * usual_ms).last();
    match last_loading {
        Some((at, loading)) if recorded.len() - at > MIN_FRAMES_OF_PLAY => loading.frame + 1,
        _ => 0,
    }
}

/// Gives each of the wanted frames' stats to `each`.
fn for_each_frame(
    path: &Path,
    wanted: &Range<u64>,
    mut each: impl FnMut(&crate::stats::FrameStats) -> Result<()>,
) -> Result<()> {
    let mut notes = Notes::open(path)?;
    while let Some(note) = notes.next_note()? {
        if let Note::Frame(frame) = &note
            && wanted.contains(&frame.frame)
        {
            each(frame)?;
        }
    }
    Ok(())
}

/// The timeline has every frame that was asked for, and the analysis those of `frames`.
fn analyze(
    path: &Path,
    outline: &Outline,
    frames: &Range<u64>,
    mut timeline: Option<&mut Timeline>,
) -> Result<Analysis> {
    let (mut reader, progress) = (Reader::open(path)?, progress_through(path));
    let (mut fed, mut now) = (TraceAnalysis::new(outline.contexts.values(), outline.first_frame()), 0);
    fed.analysis.never_swaps = outline.frames.is_none();
    let (mut calls_before, mut has_drawn) = (0, false);
    while let Some(event) = reader.next_event()? {
        match (&event, &mut timeline) {
            (&Event::Time(time), _) => now = time,
            (&Event::FrameEnd { frame, .. }, Some(timeline)) => {
                timeline.add_scopes(frame, now, fed.analysis.spans())?
            }
            (Event::Call(call), _) if !has_drawn => {
                let makes_pixels =
                    |command: Command| matches!(command.category(), Category::Draw | Category::Clear);
                has_drawn = call.command.is_some_and(makes_pixels);
            }
            _ => {}
        }
        fed.take(&event);
        if let Event::FrameEnd { frame, .. } = event {
            progress.set_position(reader.position());
            if frame < frames.start {
                fed.analysis.restart();
                calls_before = fed.calls;
            }
            if frame >= frames.end - 1 {
                break;
            }
        }
    }
    progress.finish_and_clear();
    ensure!(
        fed.calls > calls_before,
        "{} has no calls: the program made none through the proxy in the frames recorded",
        path.display()
    );
    if outline.frames.is_none() {
        ensure!(has_drawn, "{} has no frames and no draws: that process only asked about GL", path.display());
        crate::warn(
            "the trace has no frames, as the program never swapped or called end_frame; all its calls are taken as one",
        );
        fed.analysis.end_frame();
    }
    Ok(fed.analysis)
}

/// A short profile of a typical frame, for what only drawing it can tell.
fn profile(path: &Path, outline: &Outline, choice: &FrameChoice) -> Result<Profile> {
    let mut frame = LoopedFrame::load(path, outline, choice, &|_| Ok(()))?;
    let deadline = Instant::now() + Duration::from_millis(1500);
    let options = Options { depth: Depth::Findings, method: None, deadline, frames: 0.0, repeats: 5 };
    measure(path, outline, choice, &mut frame, &options, &|_| Ok(()))
}

fn write(path: &Path, kind: FileKind, text: &str) -> Result<()> {
    files::write(path, kind, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (path, prints_json) = (&*arguments.trace, arguments.json.as_deref() == Some(Path::new("-")));
    let json_file = arguments.json.as_deref().filter(|_| !prints_json);
    let [html_file, chrome_file] = [&arguments.html, &arguments.chrome].map(Option::as_deref);
    outputs::check(
        &[(json_file, FileKind::Json), (html_file, FileKind::Html), (chrome_file, FileKind::Json)],
        &[path],
    )?;
    let (mut recorded, mut outline, mut notes) =
        (Vec::<FrameSample>::new(), Outline::default(), Notes::open(path)?);
    while let Some(note) = notes.next_note()? {
        if let Note::Frame(frame) = &note {
            recorded.push((&**frame).into());
        }
        outline.add(note);
    }
    let asked = arguments.frames.clone().unwrap_or(0..u64::MAX);
    outline.check_frames(path, &asked)?;
    let wanted = arguments.frames.unwrap_or_else(|| after_loading(&recorded)..u64::MAX);

    // A trace that cannot be read has not cost the user an earlier timeline.
    let mut timeline = chrome_file.map(Timeline::create).transpose()?;
    let mut table = FrameTable::of_stats(|name| COLUMNS.contains(&name));
    for_each_frame(path, &asked, |frame| {
        if wanted.contains(&frame.frame) {
            table.push(frame);
        }
        timeline.as_mut().map_or(Ok(()), |timeline| timeline.add_frame(frame))
    })?;
    let ends = table.frames.first().zip(table.frames.last());
    let frames = ends.map_or(0..u64::MAX, |(&first, &last)| first..last.saturating_add(1).max(1));

    // Nothing else may run while a frame is timed. Whatever stops this stops the predictions too, which say why.
    let choice = FrameChoice::typical(&recorded, &frames);
    let profile = choice
        .as_ref()
        .filter(|_| !arguments.no_predict)
        .and_then(|choice| profile(path, &outline, choice).ok());
    let (analysis, predicted) = std::thread::scope(|scope| {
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
        Some(Err(error)) => {
            let note = format!(
                "The cost of drawing, and what --optimize would save, are not known: {}.",
                with_causes(&error)
            );
            (Vec::new(), Some(note))
        }
    };

    let typical = choice.map_or(Vec::new(), |choice| choice.like_it);
    let live = Verdict::of_typical(&typical);
    let verdict = live.or(profile.as_ref().map(|profile| profile.parts));
    let prices = Prices::of(&typical, verdict);
    let mut report =
        analysis?.finish(&prices, |site| outline.call_sites.get(&site).cloned().unwrap_or_default());
    if let Some(profile) = &profile {
        report.add_measured(&profile.findings);
    }
    let recorded_ms = typical.iter().map(|each| each.frame_ms).sum::<f64>() / typical.len().max(1) as f64;
    let study = Study {
        bound: verdict.map(|verdict| verdict.bound),
        trace: path.file_name().unwrap_or_default().display().to_string(),
        device: outline.contexts.values().last().map(|context| context.device.clone()),
        first_frame: frames.start,
        loading_frames: recorded
            .iter()
            .filter(|each| (asked.start..wanted.start).contains(&each.frame))
            .count() as u64,
        recording_ms: live.map(|live| (recorded_ms - live.frame_ms).max(0.0)),
        report,
        has_call_sites: !outline.call_sites.is_empty(),
        optimizer,
        optimizer_note,
        table,
        profile,
    };
    timeline.map(Timeline::finish).transpose()?;
    if let Some(path) = json_file {
        write(path, FileKind::Json, &(serde_json::to_string_pretty(&study)? + "\n"))?;
    }
    if let Some(path) = html_file {
        write(path, FileKind::Html, &html::page(&study))?;
    }
    print(if prints_json { serde_json::to_string_pretty(&study)? } else { text::all(&study) })?;
    outline.require_whole(path, &asked)?;
    Ok(ExitCode::SUCCESS)
}
