//! `glowscope replay`.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use glow::HasContext;
use indicatif::ProgressBar;

use super::{Proxy, frames};
use crate::export::CsvFile;
use crate::files::FileKind;
use crate::overlay::Distribution;
use crate::replay::{Outline, Player, Route, Step, Tape, is_set_up, progress_through, screenshot};
use crate::stats::{Optimize, Unmerged, figure};
use crate::surfaces::{GlApi, Surfaces};
use crate::trace::{Bookmark, Event, Reader};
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
    /// Play those frames this many times. From the third time on they come from memory, at about their live cost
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
    outline: Outline,
    reader: Reader,
    /// The looped frames, from their third pass on. It must be dropped before the player.
    tape: Option<Looping>,
    player: Player,
    csv: Option<CsvFile>,
    progress: ProgressBar,
    /// The last frame that a pass plays, as far as the notes tell.
    last_frame: u64,
    /// Where the looped frames start.
    loop_start: Option<Bookmark>,
    next_frame: u64,
    passes_done: u32,
    /// The size of the latest frame.
    size: [u32; 2],
    /// The program's calls that have been played.
    calls: u64,
    frame_times: Distribution,
    submit_times: Distribution,
    previous_end: Instant,
    picture: Option<screenshot::Picture>,
    unmerged: Unmerged,
}

struct Looping {
    tape: Tape,
    route: Route,
    /// Each frame's ops, and the one that is next.
    frames: Vec<Range<usize>>,
    next: usize,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    super::outputs::check(
        &[(arguments.proxy.csv.as_deref(), FileKind::Csv), (arguments.screenshot.as_deref(), FileKind::Png)],
        &[&arguments.trace],
    )?;
    super::stale::refuse(&arguments.trace)?;
    let (outline, api) = outline(&arguments.trace)?;
    let recorded = outline.frames.clone().unwrap_or(0..=u64::MAX);
    outline.check_frames(&arguments.trace, &arguments.frames)?;
    let stage = Stage::exact(arguments.headless, api, outline.surface_size(), outline.format());
    let mut replay = Replay {
        reader: Reader::open(&arguments.trace)?,
        tape: None,
        player: Player::new(&outline),
        csv: None,
        progress: progress_through(&arguments.trace),
        last_frame: (arguments.frames.end - 1).min(*recorded.end()),
        loop_start: None,
        next_frame: *recorded.start(),
        passes_done: 0,
        size: outline.surface_size(),
        calls: 0,
        frame_times: Distribution::default(),
        submit_times: Distribution::default(),
        previous_end: Instant::now(),
        picture: None,
        outline,
        unmerged: Unmerged::default(),
        arguments,
    };
    replay.player.profiler.set_optimize(replay.arguments.proxy.optimize);
    replay.player.profiler.history().first_frame = replay.next_frame;
    stage.run("glowscope replay", &mut replay)?;
    replay.check_whole()?;
    Ok(ExitCode::SUCCESS)
}

impl Replay {
    /// A replay that is not the program's own drawing is no success.
    fn check_whole(&self) -> Result<()> {
        let (path, skipped) = (self.arguments.trace.display(), self.player.skipped_calls());
        ensure!(self.calls > 0, "{path} has no GL calls in the frames that were played");
        self.outline.require_whole(&self.arguments.trace, &self.arguments.frames)?;
        ensure!(self.outline.frames.is_some(), "{path} has no frames, so nothing was timed");
        ensure!(skipped == 0, "the replay is not whole, as {skipped} calls were skipped");
        Ok(())
    }

    /// Plays the next frame from the file, and gives whether that ends the pass.
    fn play_from_file(&mut self, surfaces: &mut Surfaces) -> Result<bool> {
        let is_looped = self.arguments.passes > 1;
        let mut is_starting_loop =
            self.loop_start.is_none() && self.next_frame >= self.arguments.frames.start;
        let ended = loop {
            let bookmark = self.reader.bookmark();
            let Some(event) = self.reader.next_event()? else { break None };
            // A snapshot that was played again would make all its objects again.
            if is_starting_loop && !is_set_up(&event) {
                (self.loop_start, is_starting_loop) = (Some(bookmark), false);
                if is_looped {
                    self.player.start_tape();
                }
            }
            self.calls += u64::from(matches!(&event, Event::Call(call) if !call.synthetic));
            if let Step::Frame { number, size } = self.player.play(event, surfaces)? {
                self.size = self.outline.clamp_to_surface(size);
                break Some(number);
            }
        };
        self.progress.set_position(self.reader.position());
        let Some(number) = ended else { return Ok(true) };
        self.next_frame = number.saturating_add(1);
        if let Some(stats) =
            self.player.profiler.last_frame().filter(|_| self.arguments.frames.contains(&number))
        {
            self.frame_times.record(stats.frame_ms);
            self.submit_times.record(stats.cpu_ms);
            self.unmerged.add_frame(self.player.profiler.history().causes());
        }
        if number >= self.last_frame {
            self.take_picture(surfaces);
        }
        // Without a limit, the calls after the last frame are played too.
        Ok(number >= self.last_frame && (self.arguments.frames.end < u64::MAX || is_looped))
    }

    /// Plays the next frame from the tape, and gives whether that ends the pass.
    fn play_from_tape(&mut self, looping: &mut Looping, surfaces: &mut Surfaces) -> Result<bool> {
        let started = Instant::now();
        looping.tape.play(looping.frames[looping.next].clone(), looping.route, &mut self.player, surfaces)?;
        let ended = Instant::now();
        self.frame_times.record((ended - self.previous_end).as_secs_f64() * 1e3);
        self.submit_times.record((ended - started).as_secs_f64() * 1e3);
        self.previous_end = ended;
        looping.next = (looping.next + 1) % looping.frames.len();
        if looping.next == 0 {
            looping.tape.end_pass(looping.route, &mut self.player);
            self.take_picture(surfaces);
        }
        Ok(looping.next == 0)
    }

    fn take_picture(&mut self, surfaces: &Surfaces) {
        if self.arguments.screenshot.is_some() && self.passes_done + 1 == self.arguments.passes {
            // SAFETY: the player keeps its context current.
            self.picture = Some(unsafe { screenshot::read(&surfaces.glow(), self.size) });
        }
    }

    /// The first pass tapes nothing that lasts, as only the second starts from the state that all later ones do.
    fn start_next_pass(&mut self, start: Bookmark, surfaces: &Surfaces) -> Result<()> {
        if self.passes_done == 2
            && let Some(tape) = self.player.finish_tape(surfaces).filter(|tape| !tape.frames().is_empty())
        {
            let is_watched = self.csv.is_some() || self.arguments.proxy.optimize != Optimize::OFF;
            let route = if is_watched { Route::Proxy } else { Route::Driver };
            self.tape = Some(Looping { frames: tape.frames(), tape, route, next: 0 });
            self.previous_end = Instant::now();
        }
        if self.tape.is_none() {
            self.player.start_tape();
            self.reader.go_to(start)?;
        }
        Ok(())
    }
}

impl Show for Replay {
    fn start(&mut self, _: Loader) -> Result<()> {
        self.csv =
            self.arguments.proxy.csv.as_ref().map(|path| self.player.profiler.write_csv(path)).transpose()?;
        Ok(())
    }

    fn frame(&mut self, surfaces: &mut Surfaces, _: Surface) -> Result<ControlFlow<()>> {
        let ends_pass = match self.tape.take() {
            Some(mut looping) => {
                let played = self.play_from_tape(&mut looping, surfaces);
                self.tape = Some(looping);
                played?
            }
            None => self.play_from_file(surfaces)?,
        };
        if !ends_pass {
            return Ok(ControlFlow::Continue(()));
        }
        self.passes_done += 1;
        if let Some(start) = self.loop_start.filter(|_| self.passes_done < self.arguments.passes) {
            return self.start_next_pass(start, surfaces).map(ControlFlow::Continue);
        }
        // SAFETY: the player keeps its context current. Waiting lets the last frames have their GPU times.
        unsafe { surfaces.glow().finish() };
        self.player.flush();
        Ok(ControlFlow::Break(()))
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
        if let Some(choice) = self.player.profiler.last_frame_detail().choice {
            super::print(choice)?;
        }
        let [frame, submit] = [&self.frame_times, &self.submit_times]
            .map(|times| [50.0, 95.0, 99.0].map(|percent| figure(times.percentile(percent), 3)).join(", "));
        let last = self.player.profiler.last_frame().unwrap_or_default();
        super::print(format!(
            "{} frames on {}\nframe ms (p50, p95, p99): {frame}\nsubmit ms (p50, p95, p99): {submit}\nlast frame: {} draws and {} calls asked, {} and {} sent",
            self.frame_times.samples(),
            self.player.profiler.device().unwrap_or_default().renderer,
            last.asked.draws,
            last.asked.calls,
            last.sent.draws,
            last.sent.calls,
        ))?;
        if !self.unmerged.is_empty() {
            super::print(&self.unmerged)?;
        }
        Ok(())
    }
}
