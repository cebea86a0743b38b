//! `glowscope replay`.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use glow::HasContext;
use indicatif::ProgressBar;

use super::{Proxy, frames, progress_through};
use crate::export::CsvFile;
use crate::files::FileKind;
use crate::overlay::Distribution;
use crate::replay::{Outline, Player, Step, screenshot};
use crate::stats::figure;
use crate::surfaces::GlApi;
use crate::surfaces::Surfaces;
use crate::trace::{Event, Reader};
use crate::window::{Loader, Show, Stage, Surface};

/// Plays a trace through the proxy, to see it or to learn what optimising would gain
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope replay game.gltrace
  glowscope replay game.gltrace --headless --optimize all --csv after.csv
  glowscope replay game.gltrace --headless --frames 500..510 --loop 100")]
pub struct Arguments {
    trace: PathBuf,
    #[command(flatten)]
    proxy: Proxy,
    /// Draw off screen, with no display
    #[arg(long)]
    headless: bool,
    /// Time these frames, and stop after them. Earlier ones are still played
    #[arg(long, value_name = "A..B", value_parser = frames::parse, default_value = "..")]
    frames: Range<u64>,
    /// Play those frames this many times
    #[arg(long = "loop", value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    passes: u32,
    /// Save the last frame as a PNG file
    #[arg(long, value_name = "FILE")]
    screenshot: Option<PathBuf>,
}

/// Reads what a replay must know first, and refuses a trace that cannot be replayed.
pub fn outline(path: &Path) -> Result<(Outline, GlApi)> {
    let outline = Outline::read(path)?;
    let api = outline.replay_api(path)?;
    outline.warn(path);
    Ok((outline, api))
}

struct Replay {
    arguments: Arguments,
    reader: Reader,
    player: Player,
    csv: Option<CsvFile>,
    progress: ProgressBar,
    /// The last frame that a pass plays, as far as the notes tell.
    last_frame: u64,
    /// Where the looped frames start.
    loop_start: Option<crate::trace::Bookmark>,
    next_frame: u64,
    passes_done: u32,
    /// Frame and submit times.
    times: [Distribution; 2],
    picture: Option<screenshot::Picture>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    super::outputs::check(
        &[(arguments.proxy.csv.as_deref(), FileKind::Csv), (arguments.screenshot.as_deref(), FileKind::Png)],
        &[&arguments.trace],
    )?;
    let (outline, api) = outline(&arguments.trace)?;
    let recorded = outline.frames.clone().unwrap_or(0..=u64::MAX);
    outline.check_frames(&arguments.trace, &arguments.frames)?;
    let stage = Stage::exact(arguments.headless, api, outline.size.map(|side| side.max(1)), outline.format());
    let mut replay = Replay {
        reader: Reader::open(&arguments.trace)?,
        player: Player::new(&outline),
        csv: None,
        progress: progress_through(&arguments.trace),
        last_frame: (arguments.frames.end - 1).min(*recorded.end()),
        loop_start: None,
        next_frame: *recorded.start(),
        passes_done: 0,
        times: Default::default(),
        picture: None,
        arguments,
    };
    replay.player.profiler.set_optimize(replay.arguments.proxy.optimize);
    replay.player.profiler.history().first_frame = replay.next_frame;
    stage.run("glowscope replay", &mut replay)?;
    Ok(ExitCode::SUCCESS)
}

impl Show for Replay {
    fn start(&mut self, _: Loader) -> Result<()> {
        self.csv =
            self.arguments.proxy.csv.as_ref().map(|path| self.player.profiler.write_csv(path)).transpose()?;
        Ok(())
    }

    fn frame(&mut self, surfaces: &mut Surfaces, _: Surface) -> Result<ControlFlow<()>> {
        if self.loop_start.is_none() && self.next_frame >= self.arguments.frames.start {
            self.loop_start = Some(self.reader.bookmark());
        }
        let mut is_at_start = true;
        let ended = loop {
            let Some(event) = self.reader.next_event()? else { break None };
            // A set-up that is played again would make all its objects again.
            let is_set_up =
                matches!(&event, Event::Call(call) if call.synthetic && self.passes_done > 0 && is_at_start);
            is_at_start &= !matches!(&event, Event::Call(call) if !call.synthetic);
            if !is_set_up && let Step::Frame { number, size } = self.player.play(event, surfaces)? {
                break Some((number, size));
            }
        };
        self.progress.set_position(self.reader.position());
        if let Some((number, size)) = ended {
            self.next_frame = number.saturating_add(1);
            let stats = self.player.profiler.last_frame().filter(|_| self.arguments.frames.contains(&number));
            stats.into_iter().for_each(|stats| {
                self.times
                    .iter_mut()
                    .zip([stats.frame_ms, stats.cpu_ms])
                    .for_each(|(times, time)| times.record(time))
            });
            if number >= self.last_frame && self.arguments.screenshot.is_some() {
                // SAFETY: the player keeps its context current.
                self.picture = Some(unsafe { screenshot::read(&surfaces.glow(), size) });
            }
        }
        // Without a limit, the calls after the last frame are played too.
        let is_limited = self.arguments.frames.end < u64::MAX || self.arguments.passes > 1;
        if ended.is_some_and(|(number, _)| number < self.last_frame || !is_limited) {
            return Ok(ControlFlow::Continue(()));
        }
        self.passes_done += 1;
        match self.loop_start.filter(|_| self.passes_done < self.arguments.passes) {
            Some(start) => Ok(self.reader.go_to(start).map(ControlFlow::Continue)?),
            None => {
                // SAFETY: the player keeps its context current. Waiting lets the last frames have their GPU times.
                unsafe { surfaces.glow().finish() };
                self.player.flush();
                Ok(ControlFlow::Break(()))
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.progress.finish_and_clear();
        self.player.warn_of_refusals();
        self.csv.take().map(CsvFile::finish).transpose()?;
        if let Some(path) = &self.arguments.screenshot {
            self.picture
                .as_ref()
                .context("no screenshot was saved, as the last frame was not reached")?
                .save(path)?;
        }
        self.player.profiler.last_frame_detail().choice.map(super::print).transpose()?;
        let [frame, submit] = self
            .times
            .each_ref()
            .map(|times| [50.0, 95.0, 99.0].map(|percent| figure(times.percentile(percent), 3)).join(", "));
        let last = self.player.profiler.last_frame().unwrap_or_default();
        super::print(format!(
            "{} frames on {}\nframe ms (p50, p95, p99): {frame}\nsubmit ms (p50, p95, p99): {submit}\nlast frame: {} draws and {} calls asked, {} and {} sent",
            self.times[0].samples(),
            self.player.profiler.device().unwrap_or_default().renderer,
            last.asked.draws,
            last.asked.calls,
            last.sent.draws,
            last.sent.calls,
        ))
    }
}
