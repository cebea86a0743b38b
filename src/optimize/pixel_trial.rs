//! Measures whether variants with a rewritten fragment shader pay on a software rasteriser.
//!
//! There the work that they add to each pixel takes the same CPU that merging is meant to relieve, and only a
//! measurement can tell how many pixels the draws have.

use std::time::{Duration, Instant};

use super::auto::median;

/// The first frames of a turn compile shaders, or wait for the last turn's work.
const WARM_UP_FRAMES: usize = 2;
const SAMPLES_PER_TURN: usize = 3;
const MAX_ROUNDS: usize = 3;
/// A ratio of frame times past which one round is enough.
const CLEAR: f64 = 1.25;
/// Under vsync both take equally long, and then fewer draws are better.
const NOISE: f64 = 1.02;
const FRAMES_BETWEEN_TRIALS: u32 = 3000;

#[derive(Default)]
pub struct PixelTrial {
    are_barred: bool,
    frames_to_wait: u32,
    frames_in_turn: usize,
    /// Frame times with such variants, then without.
    samples: [Vec<f64>; 2],
    last_end: Option<Instant>,
}

impl PixelTrial {
    pub fn allows_variants(&self) -> bool {
        !self.are_barred
    }

    /// After the settings have changed, which spoils the samples.
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    pub fn end_frame(&mut self, has_used_one: bool) {
        let now = Instant::now();
        if let Some(last) = self.last_end.replace(now) {
            self.observe(now - last, has_used_one);
        }
    }

    fn observe(&mut self, time: Duration, has_used_one: bool) {
        if self.frames_to_wait > 0 {
            self.frames_to_wait -= 1;
            self.are_barred &= self.frames_to_wait > 0;
            return;
        }
        if !self.are_barred && !has_used_one {
            return;
        }
        self.frames_in_turn += 1;
        if self.frames_in_turn > WARM_UP_FRAMES {
            self.samples[usize::from(self.are_barred)].push(time.as_secs_f64());
        }
        if self.frames_in_turn < WARM_UP_FRAMES + SAMPLES_PER_TURN {
            return;
        }
        self.frames_in_turn = 0;
        self.are_barred = !self.are_barred;
        if self.are_barred {
            return;
        }
        let ratio = median(&self.samples[0]) / median(&self.samples[1]);
        if ratio.max(1.0 / ratio) > CLEAR || self.samples[0].len() == MAX_ROUNDS * SAMPLES_PER_TURN {
            self.are_barred = ratio > NOISE;
            self.frames_to_wait = FRAMES_BETWEEN_TRIALS;
            self.samples = Default::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 frames use the variants, when a frame takes this many milliseconds with and without.
    fn frames_with(with: u64, without: u64) -> usize {
        let (mut trial, mut frames) = (PixelTrial::default(), 0);
        for _ in 0..1000 {
            let allows = trial.allows_variants();
            trial.observe(Duration::from_millis(if allows { with } else { without }), allows);
            frames += usize::from(allows);
        }
        frames
    }

    #[test]
    fn the_faster_way_is_kept_and_a_tie_goes_to_merging() {
        assert_eq!([frames_with(20, 10), frames_with(10, 20), frames_with(16, 16)], [5, 995, 985]);
    }
}
