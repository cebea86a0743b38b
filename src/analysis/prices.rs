//! What a call and a draw cost on the device, so that counts can be turned into time.

use crate::stats::{Bound, FrameSample, Verdict};

/// On Mesa, a simple call takes about this long, and a draw costs this many.
pub const CALL_MS: f64 = 30e-6;
const CALLS_A_DRAW: f64 = 15.0;
/// What a call may be found to cost. Past these, the time is that of a few slow calls, or is noise.
const CALL_RANGE_MS: (f64, f64) = (5e-6, 300e-6);

#[derive(Clone, Copy)]
pub struct Prices {
    pub call_ms: f64,
    pub draw_ms: f64,
    /// A typical frame, or 0 if there is none.
    pub frame_ms: f64,
    pub verdict: Option<Verdict>,
}

impl Prices {
    /// From the typical frames, and the verdict on them.
    pub fn of(frames: &[FrameSample], verdict: Option<Verdict>) -> Self {
        let mean = |value: &dyn Fn(&FrameSample) -> f64| {
            frames.iter().map(value).sum::<f64>() / frames.len().max(1) as f64
        };
        let (calls, draws) = (mean(&|frame| frame.calls as f64), mean(&|frame| frame.draws as f64));
        let clamped = |call_ms: f64| call_ms.clamp(CALL_RANGE_MS.0, CALL_RANGE_MS.1);
        let (call_ms, draw_ms) = match verdict {
            Some(_) if draws >= 1.0 && frames.iter().all(|frame| frame.split.is_some()) => {
                let in_draws = mean(&|frame| frame.split.map_or(0.0, |split| split.draw_ms));
                let in_all = mean(&|frame| {
                    frame.split.map_or(0.0, |split| split.gl_ms - split.wait_ms - split.compile_ms)
                });
                (clamped((in_all - in_draws) / (calls - draws).max(1.0)), in_draws / draws)
            }
            Some(verdict) if calls >= 1.0 => {
                let call_ms = clamped(verdict.driver_ms / (calls + CALLS_A_DRAW * draws));
                (call_ms, CALLS_A_DRAW * call_ms)
            }
            _ => (CALL_MS, CALLS_A_DRAW * CALL_MS),
        };
        let frame_ms = verdict.map_or_else(|| mean(&|frame| frame.frame_ms), |verdict| verdict.frame_ms);
        Self { call_ms, draw_ms, frame_ms, verdict }
    }

    /// The least saving of the CPU's time that is not minor. It must be larger where the CPU is not the limit.
    pub fn least_major_ms(&self) -> f64 {
        let is_elsewhere =
            self.verdict.is_some_and(|verdict| matches!(verdict.bound, Bound::Gpu | Bound::Vsync));
        least_major_ms(self.frame_ms * if is_elsewhere { 2.0 } else { 1.0 })
    }
}

pub fn least_major_ms(frame_ms: f64) -> f64 {
    (0.05 * frame_ms).max(0.1)
}
