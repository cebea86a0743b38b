//! `glowscope trim`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use glow::HasContext;

use super::{frames, outputs, print, progress_through};
use crate::files::{self, FileKind};
use crate::lock;
use crate::replay::{Outline, Player, Step};
use crate::stats::{DeviceInfo, FrameStats};
use crate::surfaces::{GlApi, Surfaces};
use crate::trace::file_writer::FileWriter;
use crate::trace::writer::{Destination, FindLines, Writer};
use crate::trace::{Event, Note, Reader, RecordOptions, TraceError};

/// Cuts frames out of a trace, as a small trace that replays alone
#[derive(clap::Args)]
#[command(after_help = "\
It replays the trace off screen up to those frames, and records them as `run --record-frames` does. They keep their
numbers, and the counts, times and source lines of the live run.

Example:
  glowscope trim game.gltrace --frames 500..510 -o slow.gltrace")]
pub struct Arguments {
    trace: PathBuf,
    /// The frames to keep, from A up to but without B; either end may be left out
    #[arg(long, value_name = "A..B", value_parser = frames::parse)]
    frames: Range<u64>,
    /// The trace to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Writes a recording of a replay, with the live run's figures and device in place of the replay's.
struct AsLive {
    file: FileWriter,
    frames: Mutex<BTreeMap<u64, FrameStats>>,
    device: DeviceInfo,
}

impl Destination for AsLive {
    fn append(&self, context: u32, records: &[u8], is_whole: bool) {
        self.file.append(context, records, is_whole);
    }

    fn note(&self, mut note: Note) {
        match &mut note {
            Note::Frame(frame) => {
                if let Some(live) = lock(&self.frames).remove(&frame.frame) {
                    **frame = live;
                }
            }
            Note::Context(context) => context.device.clone_from(&self.device),
            _ => {}
        }
        self.file.note(note);
    }

    fn call_site(&self, id: u64, stack: Vec<usize>, find_lines: FindLines) {
        self.file.call_site(id, stack, find_lines);
    }

    fn is_closed(&self) -> bool {
        self.file.is_closed()
    }

    /// The session would close it at the last frame, before the replay's own gaps are known.
    fn close(&self) {}

    fn wait(&self) {
        self.file.close();
        self.file.wait();
    }

    fn error(&self) -> Option<TraceError> {
        self.file.error()
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { trace, frames, output } = &arguments;
    outputs::check(&[(Some(output), FileKind::Trace)], &[trace])?;
    let mut live = BTreeMap::new();
    let outline = Outline::read_with_frames(trace, |stats| {
        if frames.contains(&stats.frame) {
            live.insert(stats.frame, stats.clone());
        }
    })?;
    let api = outline.replay_api(trace)?;
    outline.check_frames(trace, frames)?;
    let (&first, &last) = live
        .keys()
        .next()
        .zip(live.keys().last())
        .with_context(|| format!("{} has no whole frames", trace.display()))?;
    outline.warn_if_cut_off(trace);
    // An older file of that name is replaced only by a whole one.
    let place = output.canonicalize().unwrap_or(output.clone());
    let is_plain = place.metadata().map_or(true, |found| found.is_file());
    let folder = place.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let cannot_write = || format!("cannot write {}", output.display());
    let make = |path: &Path| std::fs::File::create_new(path);
    let (file, draft) = if is_plain {
        let (file, path) =
            tempfile::Builder::new().make_in(folder, make).with_context(cannot_write)?.into_parts();
        (Ok(file), Some(path))
    } else {
        (files::create(output, FileKind::Trace), None)
    };
    let device = outline.contexts.values().last().map(|context| context.device.clone()).unwrap_or_default();
    let writer =
        Writer::new(AsLive { file: FileWriter::start(file, output, |_| ())?, frames: live.into(), device });
    replay_into(writer, trace, (&outline, api), first..last + 1)?;
    if let Some(draft) = draft {
        Outline::read(&draft)?.warn(output);
        draft.persist(&place).with_context(cannot_write)?;
        let megabytes = place.metadata().map_or(0, |found| found.len()) as f64 / 1e6;
        print(format!("{} has frames {first}..{} in {megabytes:.1} MB.", output.display(), last + 1))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn replay_into(
    writer: Writer,
    trace: &Path,
    (outline, api): (&Outline, GlApi),
    frames: Range<u64>,
) -> Result<()> {
    let mut surfaces = Surfaces::headless(api, outline.surface_size(), outline.format())?;
    // SAFETY: the surface's first context is current. A new surface's pixels are undefined until it is cleared.
    unsafe {
        let gl = glow::Context::from_loader_function_cstr(surfaces.loader());
        gl.clear(glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT | glow::STENCIL_BUFFER_BIT);
        gl.finish();
    }
    let (mut reader, mut player, progress) =
        (Reader::open(trace)?, Player::new(outline), progress_through(trace));
    player.profiler.set_gpu_timing(false);
    player.profiler.history().first_frame = outline.first_frame();
    let session = player.profiler.record_to(writer, RecordOptions { frames: frames.clone(), payloads: true });
    let (mut frame, mut sites) = (outline.first_frame(), outline.call_sites.clone());
    while frame < frames.end
        && let Some(event) = reader.next_event()?
    {
        if frame >= frames.start {
            if let Event::CallSite { id, .. } = event
                && let Some(stack) = sites.remove(&id)
            {
                session.writer.note(Note::CallSite { id, stack });
            }
            if !matches!(event, Event::Context(_) | Event::Surface(_) | Event::ContextEnd) {
                player.relay(&event);
            }
        }
        if let Step::Frame { .. } = player.play(event, &mut surfaces)? {
            frame += 1;
            progress.set_position(reader.position());
        }
    }
    progress.finish_and_clear();
    player.flush();
    player.warn_of_refusals();
    for gap in &outline.gaps {
        session.writer.note(Note::Gap(gap.clone()));
    }
    if player.skipped_calls() > 0 {
        session.writer.gap("the calls that could not be replayed when it was trimmed");
    }
    player.profiler.exchange().finish_recording()?;
    ensure!(frame == frames.end, "{} is cut off in frame {frame}", trace.display());
    Ok(())
}
