//! Finds how much of a frame is spent inside GL, without reading the clock for each call.
//!
//! Calls that can be slow are always timed. Of the rest, each command has a sample timed, and its other calls are
//! taken to cost the sample's mean. A frame takes as many samples as fit in a small share of its time, so a slow
//! frame has nearly every draw timed, and a quick one almost none.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;

use crate::gl::{COMMAND_COUNT, CallCounts, Category, Command, Role};
use crate::stats::nanoseconds;

/// One sample is taken for each this much of a frame. A sample costs about 100 ns.
const FRAME_NANOSECONDS_A_SAMPLE: f64 = 30_000.0;
/// The part of the samples that goes to draws, whose cost varies most.
const DRAW_SHARE: f64 = 0.6;
const MAX_GAP: f64 = 65_536.0;
/// A command's first calls are all timed. They are cold, so its mean starts from the quickest of them.
const FIRST_SAMPLES: u32 = 4;
const MEAN_SAMPLES: u32 = 32;
/// What a call to a software renderer takes beyond this is spent drawing, or waiting for the threads that draw.
const MAX_SOFTWARE_CALL: f64 = 30_000.0;
/// A driver waits for a free buffer in a frame's first clear or draw.
const MAX_FIRST_DRAW: f64 = 1_000_000.0;
/// What the fast path takes to record a call, which the slow path cannot measure.
const PLAIN_RECORDING: f64 = 20.0;

/// Nanoseconds, by what they were spent on.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub draws: f64,
    pub compiles: f64,
    pub other_calls: f64,
    pub waits: f64,
    /// Recording, analysing and reporting.
    pub profiler: f64,
}

impl Times {
    pub fn in_gl(&self) -> f64 {
        self.draws + self.compiles + self.other_calls + self.waits
    }

    fn scaled(self, factor: f64) -> Self {
        let Self { draws, compiles, other_calls, waits, profiler } = self;
        let [draws, compiles, other_calls, waits, profiler] =
            [draws, compiles, other_calls, waits, profiler].map(|time| time * factor);
        Self { draws, compiles, other_calls, waits, profiler }
    }

    fn total(&self) -> f64 {
        self.in_gl() + self.profiler
    }
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        self.draws += other.draws;
        self.compiles += other.compiles;
        self.other_calls += other.other_calls;
        self.waits += other.waits;
        self.profiler += other.profiler;
    }
}

/// The time of the calls that were timed, and the estimate for those that were not.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub timed: Times,
    pub estimated: Times,
}

impl Spent {
    /// An estimate cannot be more than the time that there was.
    pub fn within(self, nanoseconds: f64) -> Times {
        let (mut times, room) = (self.timed, (nanoseconds - self.timed.total()).max(0.0));
        times += self.estimated.scaled((room / self.estimated.total().max(1.0)).min(1.0));
        times
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.timed += other.timed;
        self.estimated += other.estimated;
    }
}

/// Adds up the time in the driver during one of the program's calls.
#[derive(Default)]
pub struct Lap {
    /// `None` while the call is not being timed.
    nanoseconds: Option<u64>,
    /// What reading the clock takes.
    clock_cost: u64,
    /// The call is one that can be slow.
    is_stall: bool,
}

impl Lap {
    pub fn start(&mut self, is_stall: bool) {
        if self.clock_cost == 0 {
            let reading = |_| nanoseconds().abs_diff(nanoseconds());
            self.clock_cost = (0..8).map(reading).min().unwrap_or(0).max(1);
        }
        (self.nanoseconds, self.is_stall) = (Some(0), is_stall);
    }

    /// Gives what [`Self::leave_driver`] takes.
    #[inline(always)]
    pub fn enter_driver(&self) -> Option<u64> {
        self.nanoseconds.map(|_| nanoseconds())
    }

    #[inline(always)]
    pub fn leave_driver(&mut self, entered: Option<u64>) {
        if let Some((sum, entered)) = self.nanoseconds.as_mut().zip(entered) {
            *sum += (nanoseconds() - entered).saturating_sub(self.clock_cost);
        }
    }

    /// The time so far, if the call is one that can be slow.
    pub fn stall(&self) -> Option<u64> {
        self.nanoseconds.filter(|_| self.is_stall)
    }

    pub fn stop(&mut self) -> u64 {
        self.nanoseconds.take().unwrap_or(0)
    }
}

/// Why a call is timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Sample,
    /// A wait, a readback, a compile, a link or a large upload.
    Stall,
    /// A program's first draw, for which most drivers compile it again.
    FirstDraw,
}

#[derive(Default)]
struct Sampling {
    /// The mean number of calls from one sample to the next.
    gap: f64,
    /// The calls when they were last settled, and those that have been timed since.
    expected: u64,
    timed: u64,
    samples: u32,
    mean: Times,
}

pub struct Stopwatch {
    /// By command: the count from which its next call is to be timed.
    due: [u32; COMMAND_COUNT],
    samplings: FxHashMap<Command, Sampling>,
    spent: Spent,
    pub is_software: bool,
    /// The frame's first draw or clear is still to come.
    pub awaits_first_draw: bool,
    /// How many samples the latest frame had room for.
    budget: f64,
    random: u32,
}

impl Default for Stopwatch {
    fn default() -> Self {
        Self {
            due: [0; COMMAND_COUNT],
            samplings: FxHashMap::default(),
            spent: Spent::default(),
            is_software: false,
            awaits_first_draw: true,
            budget: 0.0,
            random: 1,
        }
    }
}

impl Stopwatch {
    /// Whether the call that follows `count` of them is to be timed.
    #[inline(always)]
    pub fn is_due(&self, command: Command, count: u64) -> bool {
        count >= self.due[command.index()].into()
    }

    pub fn make_due(&mut self, command: Command) {
        self.due[command.index()] = 0;
    }

    pub fn budget(&self) -> f64 {
        self.budget
    }

    /// The waits that have been timed since the times were last settled.
    pub fn waited(&self) -> f64 {
        self.spent.timed.waits
    }

    pub fn add_time(&mut self, times: Times) {
        self.spent.timed += times;
    }

    /// Takes a call that spent `in_driver` there, and `in_profiler` being recorded or analysed. That is `None` for
    /// one that would have taken the fast path. `count` is the command's with this call.
    pub fn add_call(
        &mut self,
        command: Command,
        count: u64,
        timing: Timing,
        in_driver: u64,
        in_profiler: Option<u64>,
    ) {
        let (role, time) = (command.role(), in_driver as f64);
        let makes_pixels = matches!(command.category(), Category::Draw | Category::Clear);
        let is_first = makes_pixels && std::mem::take(&mut self.awaits_first_draw);
        let mut times =
            Times { profiler: in_profiler.map_or(PLAIN_RECORDING, |time| time as f64), ..Times::default() };
        let work = match role {
            Role::Image | Role::WritesBuffer => time,
            Role::Wait | Role::Readback => 0.0,
            _ if self.is_software => time.min(MAX_SOFTWARE_CALL),
            _ if is_first && time > MAX_FIRST_DRAW => 0.0,
            _ => time,
        };
        match role {
            _ if timing == Timing::FirstDraw => times.compiles = time,
            Role::Compile | Role::Link => times.compiles = time,
            Role::Draw | Role::List => (times.draws, times.waits) = (work, time - work),
            _ => (times.other_calls, times.waits) = (work, time - work),
        }
        self.spent.timed += times;

        let sampling = self.samplings.entry(command).or_default();
        sampling.timed += 1;
        if timing == Timing::Sample && !is_first {
            sampling.add_sample(times);
        }
        // A command that is called far more often than before must not have all those calls timed.
        let gap = sampling.gap.max(count.saturating_sub(2 * sampling.expected) as f64 / 8.0).min(MAX_GAP);
        // At random, or it could fall into step with the program's loop.
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let skipped = 2.0 * (gap - 1.0) * f64::from(self.random >> 8) / f64::from(1 << 24);
        let skipped = if sampling.samples < FIRST_SAMPLES && timing == Timing::Sample {
            0
        } else {
            skipped.round() as u64
        };
        self.due[command.index()] = u32::try_from(count + skipped).unwrap_or(u32::MAX);
    }

    /// Gives the time spent on `calls`, which are about to be cleared, and plans the next samples.
    pub fn settle(&mut self, calls: &CallCounts, frame_nanoseconds: f64) -> Spent {
        self.budget = frame_nanoseconds / FRAME_NANOSECONDS_A_SAMPLE;
        let (mut draws, mut commands) = (0.0, 0.0);
        for (command, count) in calls.iter() {
            if command.category() == Category::Draw { draws += count as f64 } else { commands += 1.0 }
        }
        let for_draws = draws.min(DRAW_SHARE * self.budget);
        let for_each_command = (self.budget - for_draws) / commands;
        for (command, count) in calls.iter() {
            let sampling = self.samplings.entry(command).or_default();
            let untimed = count.saturating_sub(std::mem::take(&mut sampling.timed));
            self.spent.estimated += sampling.mean.scaled(untimed as f64);
            let gap = match command.category() {
                // A software renderer does most of its work in a few of its draws, which a sample would miss.
                Category::Draw if self.is_software => 1.0,
                Category::Draw => draws / for_draws,
                _ => count as f64 / for_each_command,
            };
            (sampling.gap, sampling.expected) = (gap.clamp(1.0, MAX_GAP), count);
            let due = &mut self.due[command.index()];
            *due = (u64::from(*due).saturating_sub(count) as u32).min((2.0 * (sampling.gap - 1.0)) as u32);
        }
        std::mem::take(&mut self.spent)
    }
}

impl Sampling {
    fn add_sample(&mut self, times: Times) {
        self.samples = self.samples.saturating_add(1);
        if self.samples <= FIRST_SAMPLES {
            if self.samples == 1 || times.total() < self.mean.total() {
                self.mean = times;
            }
            return;
        }
        // A sample in which the thread was interrupted would be charged to many calls.
        let most = 30.0 * self.mean.total() + 20_000.0;
        let weight = 1.0 / f64::from((self.samples - FIRST_SAMPLES + 1).min(MEAN_SAMPLES));
        self.mean = self.mean.scaled(1.0 - weight);
        self.mean += times.scaled(weight * (most / times.total().max(1.0)).min(1.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs frames of 1,000 draws that take 1 and 3 µs in turns. Gives the last one's estimate and samples.
    fn run(frame_nanoseconds: f64) -> (f64, u64) {
        let (mut stopwatch, mut last) = (Box::<Stopwatch>::default(), (0.0, 0));
        for _ in 0..60 {
            let (mut calls, mut samples) = (Box::<CallCounts>::default(), 0);
            for count in 0..1000 {
                calls.add(Command::DrawArrays);
                if stopwatch.is_due(Command::DrawArrays, count) {
                    stopwatch.add_call(
                        Command::DrawArrays,
                        count + 1,
                        Timing::Sample,
                        1000 + count % 2 * 2000,
                        Some(0),
                    );
                    samples += 1;
                }
            }
            last = (stopwatch.settle(&calls, frame_nanoseconds).within(frame_nanoseconds).in_gl(), samples);
        }
        last
    }

    #[test]
    fn a_quick_frame_is_estimated_from_a_few_calls() {
        let (time, samples) = run(3e6);
        assert!((1.7e6..2.3e6).contains(&time) && samples < 100, "{time} from {samples}");
    }

    #[test]
    fn a_slow_frame_has_every_draw_timed() {
        assert_eq!(run(100e6), (2e6, 1000));
    }
}
