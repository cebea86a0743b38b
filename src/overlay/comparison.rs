//! Sorts frames by the settings that they were drawn under, and switches between two of those.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::distribution::Distribution;
use crate::intercept::Profiler;
use crate::stats::{Experiment, FrameStats, Optimize};

/// After a switch, shaders compile and the driver's queue still holds the other side's work.
pub const WARM_UP_FRAMES: u32 = 10;
/// A turn of the alternating mode lasts for both this many samples and this long.
const TURN: (u32, f64) = (20, 400.0);
const MAX_SETUPS: usize = 32;
const TIMELINE_FRAMES: usize = 240;

/// The settings that samples are kept apart by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub optimize: Optimize,
    pub experiment: Option<Experiment>,
    pub label: Arc<str>,
}

impl Setup {
    fn of(frame: &FrameStats) -> Self {
        Self {
            optimize: frame.optimize.as_chosen_by_user(),
            experiment: frame.experiment,
            label: frame.label.clone(),
        }
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut parts: Vec<_> =
            [self.label.to_string()].into_iter().filter(|label| !label.is_empty()).collect();
        parts.extend(self.experiment.map(|experiment| experiment.to_string()));
        if parts.is_empty() || self.optimize != Optimize::OFF {
            parts.push(self.optimize.to_string());
        }
        formatter.pad(&parts.join(", "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Before, Self::After];
}

#[derive(Default)]
pub struct Samples {
    pub frame: Distribution,
    pub submit: Distribution,
    pub gpu: Distribution,
    pub latest: FrameStats,
}

pub struct Comparison {
    profiler: Profiler,
    sides: [Setup; 2],
    /// Whether the label is one of the things being compared. If not, both sides follow the program's label.
    pub compares_labels: bool,
    pub alternating: bool,
    /// The most recently used comes last.
    samples: Vec<(Setup, Samples)>,
    pub timeline: VecDeque<FrameStats>,
    next_frame: u64,
    /// The frames in a row that had the latest setup, and the time in those after warm-up.
    streak: (u32, f64),
    /// Frames whose time includes work of the panel's own.
    disturbed: Option<u64>,
    /// Samples whose GPU time had not come yet.
    awaiting_gpu: VecDeque<u64>,
}

impl Comparison {
    pub fn new(profiler: &Profiler) -> Self {
        let side = |optimize| Setup { optimize, experiment: None, label: profiler.label() };
        Self {
            profiler: profiler.clone(),
            sides: [side(Optimize::OFF), side(Optimize::CACHE_AND_BATCH)],
            compares_labels: false,
            alternating: false,
            samples: Vec::new(),
            timeline: VecDeque::new(),
            next_frame: 0,
            streak: (0, 0.0),
            disturbed: None,
            awaiting_gpu: VecDeque::new(),
        }
    }

    pub fn profiler(&self) -> &Profiler {
        &self.profiler
    }

    pub fn live(&self) -> Setup {
        Setup {
            optimize: self.profiler.optimize(),
            experiment: self.profiler.experiment(),
            label: self.profiler.label(),
        }
    }

    pub fn setup(&self, side: Side) -> &Setup {
        &self.sides[side as usize]
    }

    pub fn side_of(&self, frame: &FrameStats) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| *self.setup(side) == Setup::of(frame))
    }

    pub fn samples(&self, side: Side) -> Option<&Samples> {
        self.samples.iter().find(|(setup, _)| setup == self.setup(side)).map(|(_, samples)| samples)
    }

    /// Runs the program under `setup`, which becomes the "after" unless it is the "before".
    pub fn switch_to(&mut self, setup: Setup) {
        self.profiler.set_optimize(setup.optimize);
        self.profiler.set_experiment(setup.experiment);
        self.profiler.set_label(&setup.label);
        self.follow_live();
    }

    pub fn switch_sides(&mut self) {
        let other = if self.live() == self.sides[0] { Side::After } else { Side::Before };
        self.switch_to(self.setup(other).clone());
    }

    /// Makes what is running the "before".
    pub fn pin_live(&mut self) {
        if self.live() == self.sides[1] {
            self.sides.swap(0, 1);
        }
    }

    fn follow_live(&mut self) {
        let live = self.live();
        if !self.compares_labels {
            for side in &mut self.sides {
                side.label = live.label.clone();
            }
        }
        if live != self.sides[0] {
            self.sides[1] = live;
        }
    }

    /// Drops every sample, and the frames that have not been read yet.
    pub fn reset(&mut self) {
        self.next_frame = self.profiler.history().next_frame();
        self.samples.clear();
        self.timeline.clear();
        self.awaiting_gpu.clear();
        self.streak = (0, 0.0);
    }

    /// Leaves out the frame in progress, as the caller is about to spend time in it.
    #[cfg(feature = "overlay")]
    pub fn leave_out_this_frame(&mut self) {
        self.disturbed = Some(self.profiler.history().next_frame());
    }

    /// Reads the frames that have ended, and switches sides if it is time to.
    pub fn update(&mut self) {
        let profiler = self.profiler.clone();
        let history = profiler.history();
        for frame in history.since(self.next_frame) {
            self.record(frame);
        }
        self.awaiting_gpu.retain(|&number| {
            let Some(frame) = history.since(number).next().filter(|frame| frame.frame == number) else {
                return false;
            };
            let samples = self.samples.iter_mut().find(|(setup, _)| *setup == Setup::of(frame));
            if let Some((time, (_, samples))) = frame.gpu_ms.zip(samples) {
                samples.gpu.record(time);
            }
            frame.gpu_ms.is_none() && self.next_frame - number < 16
        });
        drop(history);
        self.follow_live();
        let is_live = self.timeline.back().is_some_and(|last| Setup::of(last) == self.live());
        if self.alternating && is_live && self.streak.0 >= WARM_UP_FRAMES + TURN.0 && self.streak.1 >= TURN.1
        {
            self.switch_sides();
        }
    }

    fn record(&mut self, frame: &FrameStats) {
        let setup = Setup::of(frame);
        if self.timeline.back().is_none_or(|last| Setup::of(last) != setup) {
            self.streak = (0, 0.0);
        }
        self.streak.0 = self.streak.0.saturating_add(1);
        self.next_frame = frame.frame + 1;
        if self.timeline.len() == TIMELINE_FRAMES {
            self.timeline.pop_front();
        }
        self.timeline.push_back(frame.clone());
        if self.streak.0 <= WARM_UP_FRAMES || self.disturbed == Some(frame.frame) || frame.analyzed {
            return;
        }
        self.streak.1 += frame.frame_ms;
        let known = self.samples.iter().position(|(known, _)| *known == setup);
        let mut samples = known.map(|at| self.samples.remove(at).1).unwrap_or_default();
        samples.frame.record(frame.frame_ms);
        samples.submit.record(frame.cpu_ms);
        samples.latest.clone_from(frame);
        self.awaiting_gpu.push_back(frame.frame);
        self.samples.drain(..self.samples.len().saturating_sub(MAX_SETUPS - 1));
        self.samples.push((setup, samples));
    }

    /// The refresh rate that caps either side's frames, if one seems to.
    pub fn vsync_cap(&self) -> Option<u32> {
        Side::BOTH.into_iter().filter_map(|side| self.samples(side)).find_map(|samples| {
            let work = samples.submit.percentile(50.0)?.max(samples.gpu.percentile(50.0).unwrap_or(0.0));
            samples.frame.vsync_cap(work)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(comparison: &mut Comparison, optimize: Optimize, label: &str, frames: u32, frame_ms: f64) {
        for _ in 0..frames {
            comparison.record(&FrameStats {
                frame: comparison.next_frame,
                frame_ms,
                optimize,
                label: label.into(),
                ..Default::default()
            });
        }
    }

    fn seen(comparison: &Comparison, side: Side) -> (u64, f64) {
        let times = &comparison.samples(side).unwrap().frame;
        (times.samples(), times.percentile(100.0).unwrap().round())
    }

    #[test]
    fn settings_never_mix_and_warm_up_is_left_out() {
        let mut comparison = Comparison::new(&Profiler::new());
        for _ in 0..2 {
            for (optimize, label, time) in [
                (Optimize::OFF, "", 20.0),
                (Optimize::CACHE, "", 15.0),
                (Optimize::CACHE_AND_BATCH, "", 5.0),
                (Optimize::CACHE_AND_BATCH, "menu", 50.0),
            ] {
                feed(&mut comparison, optimize, label, WARM_UP_FRAMES, 900.0);
                feed(&mut comparison, optimize, label, 7, time);
            }
        }
        assert_eq!(Side::BOTH.map(|side| seen(&comparison, side)), [(14, 20.0), (14, 5.0)]);
    }

    #[test]
    fn alternating_switches_once_a_turn_is_complete() {
        let mut comparison = Comparison { alternating: true, ..Comparison::new(&Profiler::new()) };
        for (running, next) in
            [(Optimize::OFF, Optimize::CACHE_AND_BATCH), (Optimize::CACHE_AND_BATCH, Optimize::OFF)]
        {
            feed(&mut comparison, running, "", WARM_UP_FRAMES + TURN.0 - 1, 30.0);
            comparison.update();
            assert_eq!(comparison.live().optimize, running);
            feed(&mut comparison, running, "", 1, 30.0);
            comparison.update();
            comparison.update();
            assert_eq!(comparison.live().optimize, next);
        }
    }

    #[test]
    fn any_two_setups_can_be_compared() {
        let mut comparison = Comparison { compares_labels: true, ..Comparison::new(&Profiler::new()) };
        let [atlas, tuned] = ["atlas", "tuned"].map(|label| Setup {
            optimize: Optimize::CACHE,
            experiment: None,
            label: label.into(),
        });
        comparison.switch_to(atlas.clone());
        comparison.pin_live();
        comparison.switch_to(tuned.clone());
        assert_eq!(comparison.sides, [atlas, tuned]);
    }
}
