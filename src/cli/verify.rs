//! `glowscope verify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use glow::HasContext;

use super::{CHECK_FAILED, frame_table, outputs, print, progress_through, stale};
use crate::files::FileKind;
use crate::replay::screenshot::{self, Picture};
use crate::replay::{Outline, Player, Step};
use crate::stats::Optimize;
use crate::surfaces::GlApi;
use crate::surfaces::Surfaces;
use crate::trace::{Event, Reader};

/// Checks that the optimiser changes no pixel of a trace on this driver
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 1 on a mismatch, and with 2 if the trace does not replay well enough to tell.

Example:
  glowscope verify game.gltrace --optimize cache,batch")]
pub struct Arguments {
    trace: PathBuf,
    /// The optimisations to check
    #[arg(long, value_name = "LIST", default_value = "all")]
    optimize: Optimize,
    /// Where a mismatch's image goes [default: the trace's name, ending in .difference.png]
    #[arg(long, value_name = "FILE")]
    difference: Option<PathBuf>,
}

/// One replay, off screen.
struct Side {
    reader: Reader,
    player: Player,
    /// Bypasses the proxy.
    gl: glow::Context,
    surfaces: Surfaces,
}

/// One of a frame's draws: its number among the trace's calls, and its function.
type DrawCall = (u64, String);

struct Frame {
    number: u64,
    picture: Picture,
    draws: Vec<DrawCall>,
}

struct Verifier<'a> {
    path: &'a Path,
    outline: Outline,
    api: GlApi,
}

impl Verifier<'_> {
    fn side(&self, optimize: Optimize) -> Result<Side> {
        let surfaces =
            Surfaces::headless(self.api, self.outline.size.map(|side| side.max(1)), self.outline.format())?;
        // SAFETY: the surface's first context is current. A new surface's pixels are undefined until it is cleared.
        let gl = unsafe {
            let gl = surfaces.glow();
            gl.clear(glow::COLOR_BUFFER_BIT | glow::DEPTH_BUFFER_BIT | glow::STENCIL_BUFFER_BIT);
            gl.finish();
            gl
        };
        let player = Player::new(&self.outline);
        player.profiler.set_optimize(optimize);
        // What pays depends on the driver and on the frames before, so every merge that could be chosen is checked.
        player.profiler.set_eager(true);
        player.profiler.set_gpu_timing(false);
        Ok(Side { reader: Reader::open(self.path)?, player, gl, surfaces })
    }

    /// Plays from the start, and gives the frame at this position, with only its first draws merged.
    fn picture(&self, optimize: Optimize, position: u64, merged_draws: usize) -> Result<Picture> {
        let (mut side, mut calls) = (self.side(optimize)?, 0);
        (0..position).try_for_each(|_| side.next_frame(&mut calls, usize::MAX).map(drop))?;
        Ok(side.next_frame(&mut calls, merged_draws)?.context("the trace changed while it was read")?.picture)
    }

    /// Says which draw of a frame is the first whose merging shows.
    fn blame(&self, optimize: Optimize, position: u64, expected: &Frame) -> Result<String> {
        let differs = |optimize, merged| {
            Ok::<_, anyhow::Error>(self.picture(optimize, position, merged)? != expected.picture)
        };
        if differs(Optimize::OFF, 0)? {
            return Ok("It differs between two plain replays too, so it shows undefined pixels, and the optimiser may be blameless.".into());
        }
        if differs(optimize, 0)? {
            return Ok("It differs with none of its own draws merged, so the cause is caching, or an earlier frame's off-screen drawing.".into());
        }
        let (mut same, mut different) = (0, expected.draws.len());
        while different - same > 1 {
            let middle = same.midpoint(different);
            *if differs(optimize, middle)? { &mut different } else { &mut same } = middle;
        }
        let (call, function) = expected.draws.get(same).context("the frame has no draws")?;
        Ok(format!("The first draw that differs is draw {same} of the frame: call {call}, {function}."))
    }
}

impl Side {
    /// Draws after the first `merged_draws` are each sent on their own.
    fn next_frame(&mut self, calls: &mut u64, merged_draws: usize) -> Result<Option<Frame>> {
        self.surfaces.make_current()?;
        self.player.resume(&mut self.surfaces)?;
        let mut draws = Vec::new();
        while let Some(event) = self.reader.next_event()? {
            let function = if let Event::Call(call) = &event {
                Some(call.name()).filter(|_| !call.synthetic)
            } else {
                None
            };
            *calls += u64::from(function.is_some());
            match self.player.play(event, &mut self.surfaces)? {
                Step::Draw => {
                    draws.push((calls.saturating_sub(1), function.unwrap_or_default().to_owned()));
                    if draws.len() >= merged_draws {
                        self.player.flush();
                    }
                }
                Step::Frame { number, size } => {
                    // SAFETY: the player keeps its context current.
                    let picture = unsafe { screenshot::read(&self.gl, size) };
                    return Ok(Some(Frame { number, picture, draws }));
                }
                Step::Other => {}
            }
        }
        Ok(None)
    }
}

/// The expected picture, dimmed, with each pixel that differs in magenta.
fn difference(expected: &Picture, got: &Picture) -> Picture {
    let mark = |(expected, got): (&[u8; 4], &[u8; 4])| {
        if expected == got { expected.map(|value| value / 4) } else { [255, 0, 255, 255] }
    };
    Picture { size: expected.size, pixels: expected.pixels.iter().zip(&got.pixels).map(mark).collect() }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    outputs::check(&[(arguments.difference.as_deref(), FileKind::Png)], &[&arguments.trace])?;
    stale::refuse(&arguments.trace)?;
    let (outline, api) = super::replay::outline(&arguments.trace)?;
    frame_table::require_end(&outline, &arguments.trace)?;
    let verifier = Verifier { path: &arguments.trace, outline, api };
    let (mut plain, mut optimized) = (verifier.side(Optimize::OFF)?, verifier.side(arguments.optimize)?);
    let (progress, mut calls, mut frames, mut draws) = (progress_through(&arguments.trace), 0, 0, [0; 2]);
    let (mut has_colour, mut has_detail) = (false, false);
    while let Some((expected, got)) =
        plain.next_frame(&mut calls, usize::MAX)?.zip(optimized.next_frame(&mut 0, usize::MAX)?)
    {
        if expected.picture != got.picture {
            progress.finish_and_clear();
            let named = || {
                PathBuf::from(arguments.trace.file_name().unwrap_or_default())
                    .with_extension("difference.png")
            };
            let path = arguments.difference.clone().unwrap_or_else(named);
            difference(&expected.picture, &got.picture).save(&path)?;
            let pixels =
                expected.picture.pixels.iter().zip(&got.picture.pixels).filter(|(a, b)| a != b).count();
            print(format!(
                "Frame {} differs in {pixels} pixels with {}; {} marks them.",
                expected.number,
                arguments.optimize,
                path.display()
            ))?;
            print(verifier.blame(arguments.optimize, frames, &expected)?)?;
            return Ok(ExitCode::from(CHECK_FAILED));
        }
        let mut colours = expected.picture.pixels.iter().map(|pixel| &pixel[..3]);
        has_colour = has_colour || colours.clone().any(|colour| colour != [0; 3]);
        has_detail = has_detail || colours.next().is_some_and(|first| colours.any(|colour| colour != first));
        let stats = optimized.player.profiler.last_frame().unwrap_or_default();
        (frames, draws) = (frames + 1, [draws[0] + stats.asked.draws, draws[1] + stats.sent.draws]);
        progress.set_position(plain.reader.position());
    }
    progress.finish_and_clear();
    plain.player.warn_of_refusals();
    ensure!(frames > 0, "{} has no frames to compare", arguments.trace.display());
    let (name, skipped) = (arguments.trace.display(), plain.player.skipped_calls());
    ensure!(skipped == 0, "{name} cannot be verified, as {skipped} of its calls could not be replayed");
    ensure!(draws[0] > 0, "{name} cannot be verified, as its frames have no draws");
    // One colour can be what the program drew, but not if the trace is known to lack something.
    ensure!(
        has_detail || has_colour && verifier.outline.gaps.is_empty(),
        "{name} cannot be verified, as every frame replays blank: it draws off screen, or needs what the trace lacks"
    );
    let renderer = plain.player.profiler.device().unwrap_or_default().renderer;
    print(format!(
        "All {frames} frames are identical with {} on {renderer}; {} draws were sent as {}.",
        arguments.optimize, draws[0], draws[1]
    ))?;
    Ok(ExitCode::SUCCESS)
}
