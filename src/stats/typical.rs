//! Tells the frames of play from those of loading and menus, and from hitches.

use super::{FrameStats, TimeSplit};

/// What is kept of a frame in order to judge it.
#[derive(Clone, Copy, Debug)]
pub struct FrameSample {
    pub frame: u64,
    pub frame_ms: f64,
    pub gpu_ms: Option<f64>,
    pub split: Option<TimeSplit>,
    pub calls: u64,
    pub draws: u64,
    /// It has the program's set-up or an analysis in its time.
    pub is_inflated: bool,
}

impl From<&FrameStats> for FrameSample {
    fn from(stats: &FrameStats) -> Self {
        Self {
            frame: stats.frame,
            frame_ms: stats.frame_ms,
            gpu_ms: stats.gpu_ms,
            split: stats.split,
            calls: stats.asked.calls,
            draws: stats.asked.draws,
            is_inflated: stats.frame == 0 || stats.analyzed,
        }
    }
}

/// The value below which `share` of the values lie. There must be one.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Keeps the frames whose `value` is within a factor of `tolerance` of the weighted median.
fn keep_near_median(frames: &mut Vec<(FrameSample, f64)>, value: fn(&FrameSample) -> f64, tolerance: f64) {
    frames.sort_by(|a, b| value(&a.0).total_cmp(&value(&b.0)));
    let mut weight_left = frames.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let mut median = 0.0;
    for (frame, weight) in frames.iter() {
        median = value(frame);
        weight_left -= weight;
        if weight_left <= 0.0 {
            break;
        }
    }
    frames.retain(|(frame, _)| (median / tolerance..=median * tolerance).contains(&value(frame)));
}

/// The frames that are like the one in which the program spends most of its time, in order.
///
/// A menu makes many frames of few draws, and loading makes a few long ones. So a frame counts for its time, up to
/// twice that of its neighbours, and for more the more it draws.
pub fn typical_frames(frames: &[FrameSample]) -> Vec<FrameSample> {
    let preferences: [fn(&FrameSample) -> bool; 4] = [
        |frame| !frame.is_inflated && frame.draws > 0,
        |frame| frame.draws > 0,
        |frame| !frame.is_inflated,
        |_| true,
    ];
    let usable = frames.iter().filter(|frame| frame.frame_ms.is_finite() && frame.frame_ms >= 0.0);
    let Some(preference) = preferences.into_iter().find(|&suits| usable.clone().any(suits)) else {
        return Vec::new();
    };
    let candidates: Vec<_> = usable.copied().filter(preference).collect();
    let mut weighted = Vec::new();
    for (at, frame) in candidates.iter().enumerate() {
        let neighbours = &candidates[at.saturating_sub(3)..candidates.len().min(at + 4)];
        let usual_ms = quantile(&mut neighbours.iter().map(|each| each.frame_ms).collect::<Vec<_>>(), 0.5);
        // The first frames of a short run compile and upload, and would outweigh the rest.
        let time = if frame.frame_ms > 2.0 * usual_ms { usual_ms } else { frame.frame_ms };
        weighted.push((*frame, time * (frame.draws.max(1) as f64).sqrt()));
    }
    keep_near_median(&mut weighted, |frame| frame.draws as f64, 1.33);
    keep_near_median(&mut weighted, |frame| frame.frame_ms, 1.5);
    let mut typical: Vec<_> = weighted.into_iter().map(|(frame, _)| frame).collect();
    typical.sort_by_key(|frame| frame.frame);
    typical
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stretch is a number of frames, with their time and their draws.
    fn typical_range(stretches: &[(usize, f64, u64)]) -> (u64, u64, usize) {
        let frames = stretches.iter().flat_map(|&(count, time, draws)| vec![(time, draws); count]);
        let sample = |(frame, (frame_ms, draws))| FrameSample {
            frame,
            frame_ms,
            gpu_ms: None,
            split: None,
            calls: draws,
            draws,
            is_inflated: frame == 0,
        };
        let typical = typical_frames(&(0..).zip(frames).map(sample).collect::<Vec<_>>());
        (typical[0].frame, typical[typical.len() - 1].frame, typical.len())
    }

    #[test]
    fn play_is_preferred_to_a_long_menu_and_to_loading() {
        assert_eq!(typical_range(&[(1000, 16.0, 20), (5, 900.0, 3), (40, 150.0, 400)]), (1005, 1044, 40));
    }

    #[test]
    fn the_set_up_and_a_hitch_are_not_typical() {
        assert_eq!(typical_range(&[(2, 500.0, 9), (5, 4.0, 9), (1, 300.0, 9), (5, 4.0, 9)]), (2, 12, 10));
    }

    #[test]
    fn a_lone_frame_is_typical() {
        assert_eq!(typical_range(&[(1, 0.0, 0)]), (0, 0, 1));
    }
}
