//! Times a frame, whole or changed, by the clock on the wall.

use std::time::{Duration, Instant};

use anyhow::Result;
use glow::HasContext;
use serde::Serialize;

use super::frame::{LoopedFrame, Rig};
use super::survey::{Item, Work};
use crate::gl::enums::*;
use crate::replay::Route;
use crate::stats::{Experiment, Optimize};

/// A time, with how far it may be off.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Cost {
    pub ms: f64,
    pub spread_ms: f64,
    /// It cannot be told from nothing.
    pub too_small: bool,
}

impl Cost {
    /// Whatever else the machine does only ever adds to a time, so this is the lower quartile. The spread is the
    /// range of the quarter of the samples that lie around it. There must be two.
    pub fn of(samples: &mut [f64]) -> Self {
        samples.sort_by(f64::total_cmp);
        let (rank, reach) = ((samples.len() - 1) / 4, samples.len().div_ceil(8));
        let spread_ms = samples[rank + reach] - samples[rank.saturating_sub(reach)];
        Self { ms: samples[rank], spread_ms, too_small: false }
    }
}

/// Which of a frame's items a change applies to.
#[derive(Clone)]
pub enum Selection {
    AllDraws,
    /// By index.
    Items(Vec<bool>),
}

impl Selection {
    pub fn of(frame: &LoopedFrame, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut chosen = vec![false; frame.survey.items.len()];
        for index in indices {
            chosen[index] = true;
        }
        Self::Items(chosen)
    }

    fn has(&self, index: usize, item: &Item) -> bool {
        match self {
            Self::AllDraws => item.work == Work::Draw,
            Self::Items(chosen) => chosen[index],
        }
    }
}

#[derive(Clone)]
pub enum Change {
    None,
    LeaveOut(Selection),
    Experiment(Experiment, Selection),
    /// Each draw has one primitive, and nothing has more than one pixel. What is left is the driver's work.
    NoGeometry,
    /// The target's colour is invalidated before the first items, and its depth and stencil after the second.
    Invalidate(Selection, Selection),
    Optimize(Optimize),
}

#[derive(Clone, Copy)]
struct Sample {
    /// Until the driver has had every call, and a flush.
    submit_ms: f64,
    frame_ms: f64,
}

/// What a change did to the frame.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub frame: Cost,
    pub submit_ms: f64,
    /// Against the runs of the unchanged frame that it took turns with.
    pub gain: Cost,
}

/// How often to repeat a measurement: at least twice, and then until the count or the time runs out.
#[derive(Clone, Copy)]
pub struct Repeats<'a> {
    pub most: usize,
    pub time: Duration,
    /// Is called before each run, and may stop the work.
    pub tick: &'a dyn Fn() -> Result<()>,
}

impl Repeats<'_> {
    pub fn run(self, mut round: impl FnMut() -> Result<()>) -> Result<()> {
        let started = Instant::now();
        for done in 1..=self.most.max(2) {
            round()?;
            if done >= 2 && started.elapsed().mul_f64(1.0 + 1.0 / done as f64) > self.time {
                break;
            }
        }
        Ok(())
    }
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// `window` and `other` are the attachments' names in the window and in a framebuffer object.
fn invalidate(rig: &Rig, window: &[u32], other: &[u32]) {
    let version = rig.gl.version();
    if (version.major, version.minor) >= if version.is_embedded { (3, 0) } else { (4, 3) } {
        // SAFETY: the player keeps its context current.
        unsafe {
            let is_window = rig.gl.get_parameter_i32(DRAW_FRAMEBUFFER_BINDING) == 0;
            rig.gl.invalidate_framebuffer(DRAW_FRAMEBUFFER, if is_window { window } else { other });
        }
    }
}

impl Change {
    /// Whether the first run will compile shaders, or copy buffers.
    fn needs_warm_up(&self) -> bool {
        !matches!(
            self,
            Self::None
                | Self::LeaveOut(_)
                | Self::Experiment(Experiment::NoDraws | Experiment::HalfResolution, _)
        )
    }

    /// The experiment that an item is to be played under.
    fn experiment(&self, index: usize, item: &Item) -> Option<Experiment> {
        match self {
            Self::Experiment(experiment, selection) if selection.has(index, item) => Some(*experiment),
            Self::NoGeometry if item.work != Work::Transfer || item.command.name().starts_with("glBlit") => {
                Some(Experiment::NoPixels)
            }
            _ => None,
        }
    }

    fn play(&self, frame: &mut LoopedFrame, stays_on: &[bool]) -> Result<()> {
        let mut is_on = false;
        frame.play_with(|rig, index, item| {
            let experiment = self.experiment(index, item);
            let is_made =
                is_on || experiment.is_none_or(|experiment| rig.player.begin_experiment(experiment));
            match self {
                _ if !is_made => {}
                Self::LeaveOut(selection) if selection.has(index, item) => {}
                Self::NoGeometry if rig.draw_part(item, 0..4, 1) => {}
                Self::Invalidate(before, after) => {
                    if before.has(index, item) {
                        invalidate(rig, &[COLOR], &[COLOR_ATTACHMENT0]);
                    }
                    rig.play(item.ops.clone())?;
                    if after.has(index, item) {
                        invalidate(rig, &[DEPTH, STENCIL], &[DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]);
                    }
                }
                _ => rig.play(item.ops.clone())?,
            }
            is_on = stays_on[index];
            if experiment.is_some() && !is_on {
                rig.player.end_experiment();
            }
            Ok(())
        })
    }

    /// For each item, whether its experiment can stay on for the next. Switching it for each of thousands of draws
    /// would add to what is measured.
    fn stays_on(&self, items: &[Item]) -> Vec<bool> {
        let stays_on = |(index, item): (usize, &Item)| {
            let experiment = self.experiment(index, item);
            matches!(
                experiment,
                Some(Experiment::NoPixels | Experiment::HalfResolution | Experiment::NoBlending)
            ) && items
                .get(index + 1)
                .is_some_and(|next| next.keeps_raster_state && self.experiment(index + 1, next) == experiment)
        };
        items.iter().enumerate().map(stays_on).collect()
    }

    fn run(&self, frame: &mut LoopedFrame) -> Result<Sample> {
        if let &Self::Optimize(optimize) = self {
            frame.rig.player.profiler.set_optimize(optimize);
            // The passes that went straight to the driver have bound objects that the proxy has not seen.
            if frame.rig.tape.makes_objects() {
                frame.rig.player.forget_state();
            }
        }
        let stays_on = self.stays_on(&frame.survey.items);
        let started = Instant::now();
        match self {
            Self::None => frame.play(Route::Driver)?,
            Self::Optimize(_) => frame.play(Route::Proxy)?,
            _ => self.play(frame, &stays_on)?,
        }
        // SAFETY: the player keeps its context current.
        unsafe { frame.rig.gl.flush() };
        let submit_ms = milliseconds_since(started);
        frame.rig.surfaces.swap()?;
        frame.rig.finish();
        let frame_ms = milliseconds_since(started);
        if let Self::Optimize(_) = self {
            frame.rig.player.flush();
        }
        Ok(Sample { submit_ms, frame_ms })
    }
}

pub fn time_once(frame: &mut LoopedFrame) -> Result<f64> {
    Ok(Change::None.run(frame)?.frame_ms)
}

/// Times the frame unchanged and under each change, in turns so that drift cancels. The unchanged one comes first.
pub fn compare(frame: &mut LoopedFrame, changes: &[Change], repeats: Repeats) -> Result<Vec<Outcome>> {
    let started = Instant::now();
    for change in changes.iter().filter(|change| change.needs_warm_up()) {
        (repeats.tick)()?;
        change.run(frame)?;
    }
    let mut samples = vec![Vec::new(); changes.len() + 1];
    Repeats { time: repeats.time.saturating_sub(started.elapsed()), ..repeats }.run(|| {
        for (change, samples) in [&Change::None].into_iter().chain(changes).zip(&mut samples) {
            (repeats.tick)()?;
            samples.push(change.run(frame)?);
        }
        Ok(())
    })?;
    let cost = |samples: &[Sample], time: fn(&Sample) -> f64| {
        Cost::of(&mut samples.iter().map(time).collect::<Vec<_>>())
    };
    let whole = cost(&samples[0], |sample| sample.frame_ms);
    let outcome = |samples: &Vec<Sample>| {
        let frame = cost(samples, |sample| sample.frame_ms);
        let (ms, spread_ms) = (whole.ms - frame.ms, whole.spread_ms.hypot(frame.spread_ms));
        // A gain of much of the frame is given with its spread, however wide.
        let gain =
            Cost { ms, spread_ms, too_small: ms.abs() <= spread_ms.clamp(0.03 * whole.ms, 0.4 * whole.ms) };
        Outcome { frame, submit_ms: cost(samples, |sample| sample.submit_ms).ms, gain }
    };
    Ok(samples.iter().map(outcome).collect())
}
