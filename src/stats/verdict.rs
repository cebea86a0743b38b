//! What limits the frame rate.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::typical::{FrameSample, quantile, typical_frames};
use super::{FrameStats, Milliseconds, TimeSplit};

const REFRESH_RATES: [u32; 13] = [20, 30, 40, 45, 50, 60, 72, 75, 90, 120, 144, 165, 240];
/// A long run is judged from this many frames, evenly spread.
const MAX_SAMPLES: usize = 4096;

/// What a frame waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Bound {
    /// The program's own work or sleep, outside GL.
    Program,
    /// The CPU's work inside GL calls.
    Driver,
    /// Drawing. A software renderer's drawing counts as the GPU's.
    Gpu,
    /// The display's refresh.
    Vsync,
}

/// What limits a typical frame, with the time of each part. It displays as one sentence.
///
/// ```
/// # let profiler = glowscope::Profiler::new();
/// if let Some(verdict) = profiler.verdict() {
///     println!("{verdict} {}", verdict.advice());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The limit.
    pub bound: Bound,
    /// The whole frame.
    pub frame_ms: f64,
    /// The program's own work and sleep.
    pub program_ms: f64,
    /// The CPU's work inside GL calls.
    pub driver_ms: f64,
    /// The GPU's work. Without timer queries, it is the time spent waiting for the GPU.
    pub gpu_ms: f64,
    /// The wait for the display.
    pub vsync_ms: f64,
    /// The frames a second, if they hold steadily to a rate that displays have.
    pub steady_rate: Option<u32>,
}

/// Gathers the frames of a run of any length, in fixed memory, for a [`Verdict`].
#[derive(Clone, Debug, Default)]
pub struct VerdictBuilder {
    samples: Vec<FrameSample>,
    seen: u64,
    /// How often half of the samples have been dropped.
    halvings: u32,
}

impl VerdictBuilder {
    pub fn add(&mut self, frame: &FrameStats) {
        self.seen += 1;
        if (self.seen - 1).trailing_zeros() < self.halvings {
            return;
        }
        self.samples.push(frame.into());
        if self.samples.len() == MAX_SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }

    /// There is none before the first frame, and none for frames that an older glowscope recorded.
    pub fn verdict(&self) -> Option<Verdict> {
        Verdict::of_typical(&typical_frames(&self.samples))
    }
}

/// The refresh rate that frames hold to, if they do.
pub fn steady_rate(frames: &[FrameSample]) -> Option<u32> {
    if frames.len() < 8 {
        return None;
    }
    let mut times: Vec<_> = frames.iter().map(|frame| frame.frame_ms).collect();
    let [low, high] = [0.25, 0.75].map(|share| quantile(&mut times, share));
    times.retain(|time| (low..=high).contains(time));
    refresh_rate(times.iter().sum::<f64>() / times.len() as f64, high - low)
}

/// The rate that frames hold to, from the mean and the range of the middle half of their times.
pub fn refresh_rate(usual_ms: f64, range_ms: f64) -> Option<u32> {
    let is_near = |rate: &u32| (usual_ms * f64::from(*rate) / 1000.0 - 1.0).abs() < 0.012;
    REFRESH_RATES.into_iter().find(is_near).filter(|_| range_ms < 0.15 * usual_ms)
}

impl Verdict {
    /// Judges the typical frames among these: not those of loading, and not hitches.
    pub fn of<'a>(frames: impl IntoIterator<Item = &'a FrameStats>) -> Option<Self> {
        let mut builder = VerdictBuilder::default();
        for frame in frames {
            builder.add(frame);
        }
        builder.verdict()
    }

    pub(crate) fn of_typical(frames: &[FrameSample]) -> Option<Self> {
        let splits: Vec<_> = frames.iter().filter_map(|frame| frame.split).collect();
        let swap_is_inferred = splits.last()?.swap_is_inferred;
        // Each frame's parts are estimates, whose errors cancel only in a mean.
        let mean = |part: fn(&TimeSplit) -> f64| splits.iter().map(part).sum::<f64>() / splits.len() as f64;
        let (wait_ms, swap_ms) = (mean(|split| split.wait_ms), mean(|split| split.swap_ms));
        let mut gpu_times: Vec<_> = frames.iter().filter_map(|frame| frame.gpu_ms).collect();
        let timed_gpu_ms =
            if gpu_times.len() * 2 > frames.len() { Some(quantile(&mut gpu_times, 0.5)) } else { None };
        let mut verdict = Self {
            bound: Bound::Gpu,
            frame_ms: mean(|split| split.program_ms + split.gl_ms + split.swap_ms),
            program_ms: mean(|split| split.program_ms),
            driver_ms: mean(|split| split.gl_ms - split.wait_ms),
            gpu_ms: timed_gpu_ms.unwrap_or(0.0).max(wait_ms),
            vsync_ms: 0.0,
            steady_rate: steady_rate(frames),
        };
        // What the GPU's known work does not explain of the swap.
        let rest_ms = (wait_ms + swap_ms - verdict.gpu_ms).max(0.0);
        match timed_gpu_ms {
            _ if verdict.steady_rate.is_some() && rest_ms > 0.1 * verdict.frame_ms => {
                verdict.vsync_ms = rest_ms
            }
            None => verdict.gpu_ms += rest_ms,
            Some(_) if swap_is_inferred => verdict.program_ms += rest_ms,
            Some(_) => verdict.driver_ms += rest_ms,
        }
        Some(verdict.decided())
    }

    /// Whether the CPU and the GPU work one after the other, so that a saving in either shortens the frame.
    fn take_turns(&self) -> bool {
        self.program_ms + self.driver_ms + self.gpu_ms < 1.1 * self.frame_ms
    }

    /// Sets `bound` from the times.
    pub(crate) fn decided(mut self) -> Self {
        let cpu_ms = self.program_ms + self.driver_ms;
        // A GPU works beside the CPU, so it is the limit only if it takes longer than both of the CPU's parts. Where
        // the frame shows that they take turns, the largest part is the limit.
        let rival_ms = if self.take_turns() { self.program_ms.max(self.driver_ms) } else { cpu_ms };
        // A frame that misses every other refresh waits too, but its work is what made it miss.
        let misses_refreshes = self.frame_ms > 24.0 && cpu_ms.max(self.gpu_ms) > self.frame_ms / 2.0;
        self.bound = if self.vsync_ms > 0.1 * self.frame_ms && !misses_refreshes {
            Bound::Vsync
        } else if self.gpu_ms > rival_ms {
            Bound::Gpu
        } else if self.driver_ms > self.program_ms {
            Bound::Driver
        } else {
            Bound::Program
        };
        self
    }

    /// What follows from it, as a sentence or two.
    pub fn advice(&self) -> &'static str {
        let matters = |ms: f64| self.take_turns() && ms > self.frame_ms / 5.0;
        match self.bound {
            Bound::Gpu if matters(self.driver_ms) => {
                "Cutting calls or draws will help only in part: shade fewer pixels or vertices, or make them cheaper."
            }
            Bound::Driver if matters(self.gpu_ms) => {
                "Fewer draws, state changes and uploads will help more than cheaper shaders."
            }
            Bound::Gpu => {
                "Cutting calls or draws will not help: shade fewer pixels or vertices, or make them cheaper."
            }
            Bound::Driver => "Fewer draws, state changes and uploads will help; cheaper shaders will not.",
            Bound::Program if self.steady_rate.is_some() => {
                "The rate is so steady that the program probably sleeps to limit it. Lift that limit to see the next."
            }
            Bound::Program => {
                "Changing what is drawn will help little: use a CPU profiler, or look for a sleep."
            }
            Bound::Vsync => {
                "The frame is ready before the display is, so faster drawing would only save power."
            }
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = vec![
            (Bound::Gpu, "the GPU", self.gpu_ms),
            (Bound::Driver, "the driver", self.driver_ms),
            (Bound::Program, "the program", self.program_ms),
            (Bound::Vsync, "vsync", self.vsync_ms),
        ];
        // A replay of an older trace cannot know the program's time.
        parts.retain(|&(part, _, time)| {
            time > 0.0 || part == self.bound || matches!(part, Bound::Gpu | Bound::Driver)
        });
        parts.sort_by(|a, b| (b.0 == self.bound).cmp(&(a.0 == self.bound)).then(b.2.total_cmp(&a.2)));
        let (_, limit, time) = parts[0];
        write!(formatter, "Bound by {limit}, which takes {}", Milliseconds(time))?;
        write!(formatter, " of a frame of {}", Milliseconds(self.frame_ms))?;
        for (at, &(_, name, time)) in parts.iter().enumerate().skip(1) {
            let time = Milliseconds(time);
            match at {
                1 => write!(formatter, "; {name} takes {time}")?,
                _ if at + 1 == parts.len() => write!(formatter, " and {name} {time}")?,
                _ => write!(formatter, ", {name} {time}")?,
            }
        }
        formatter.write_str(".")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames([program_ms, gl_ms, wait_ms, swap_ms]: [f64; 4], gpu_ms: Option<f64>) -> Vec<FrameStats> {
        let split = Some(TimeSplit { program_ms, gl_ms, wait_ms, swap_ms, ..Default::default() });
        let frame_ms = program_ms + gl_ms + swap_ms;
        (0..40).map(|frame| FrameStats { frame, frame_ms, gpu_ms, split, ..Default::default() }).collect()
    }

    #[test]
    fn each_limit_is_told_with_and_without_a_gpu_time() {
        for (times, gpu_ms, bound) in [
            ([30.0, 2.0, 0.0, 0.1], 5.0, Bound::Program),
            ([2.0, 20.0, 0.0, 0.1], 5.0, Bound::Driver),
            ([2.0, 3.0, 0.0, 40.0], 44.0, Bound::Gpu),
            ([2.0, 43.0, 40.0, 0.1], 40.0, Bound::Gpu),
            ([2.0, 3.0, 0.0, 11.67], 4.0, Bound::Vsync),
        ] {
            for gpu_ms in [Some(gpu_ms), None] {
                assert_eq!(Verdict::of(&frames(times, gpu_ms)).unwrap().bound, bound, "{times:?} {gpu_ms:?}");
            }
        }
    }

    #[test]
    fn work_that_misses_every_other_refresh_is_the_limit() {
        assert_eq!(Verdict::of(&frames([2.0, 3.0, 0.0, 28.33], Some(21.0))).unwrap().bound, Bound::Gpu);
    }

    #[test]
    fn a_gpu_that_keeps_up_with_a_busy_cpu_is_not_the_limit() {
        assert_eq!(Verdict::of(&frames([7.0, 6.0, 0.0, 0.1], Some(9.0))).unwrap().bound, Bound::Program);
    }

    #[test]
    fn the_lesser_part_is_ruled_out_only_if_it_is_small_or_hidden() {
        let advice = |times, gpu_ms| Verdict::of(&frames(times, Some(gpu_ms))).unwrap().advice();
        assert!(advice([1.0, 1.0, 0.0, 18.0], 18.0).contains("will not help"));
        assert!(advice([1.0, 7.0, 0.0, 12.0], 20.0).contains("will not help"));
        assert!(advice([1.0, 7.0, 0.0, 12.0], 12.0).contains("only in part"));
    }

    #[test]
    fn the_sentence_gives_every_part() {
        assert_eq!(
            Verdict::of(&frames([2.0, 3.0, 0.0, 140.0], None)).unwrap().to_string(),
            "Bound by the GPU, which takes 140 ms of a frame of 145 ms; the driver takes 3.00 ms and the program 2.00 ms."
        );
    }

    #[test]
    fn a_long_run_is_kept_in_fixed_memory() {
        let (mut builder, frames) = (VerdictBuilder::default(), frames([9.0, 1.0, 0.0, 0.0], None));
        for frame in frames.iter().cycle().take(5 * MAX_SAMPLES) {
            builder.add(frame);
        }
        assert!(builder.samples.len() < MAX_SAMPLES);
        assert_eq!(builder.verdict().unwrap().program_ms, 9.0);
    }
}
