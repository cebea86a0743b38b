//! A run's numbers, by column.

use crate::export::{NumberColumn, number_columns};
use crate::stats::FrameStats;

#[derive(Default)]
pub struct FrameTable {
    /// Each row's frame number.
    pub frames: Vec<u64>,
    /// The columns that were wanted. A value that is not known is NaN.
    pub columns: Vec<(String, Vec<f64>)>,
    /// Every column that could have been.
    pub offered: Vec<String>,
    /// The number of the last frame that has any GL call. A file that does not count calls has them in every frame.
    pub last_with_calls: Option<u64>,
    /// Where each column is in a frame's stats, if that is what the rows come from.
    sources: Vec<NumberColumn>,
}

/// The least value that `percent` of them do not exceed. It reorders them.
pub fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    // Rounding must not tip a whole rank over to the next.
    let rank = (values.len() as f64 * percent / 100.0 - 1e-9).ceil() as usize;
    (!values.is_empty())
        .then(|| *values.select_nth_unstable_by(rank.clamp(1, values.len()) - 1, f64::total_cmp).1)
}

impl FrameTable {
    /// An empty table, for [`Self::push`].
    pub fn of_stats(wants: impl Fn(&str) -> bool) -> Self {
        let sources: Vec<_> = number_columns().filter(|column| wants(column.name())).collect();
        Self {
            frames: Vec::new(),
            last_with_calls: None,
            columns: sources.iter().map(|column| (column.name().into(), Vec::new())).collect(),
            offered: number_columns().map(|column| column.name().into()).collect(),
            sources,
        }
    }

    pub fn push(&mut self, frame: &FrameStats) {
        self.frames.push(frame.frame);
        if frame.asked.calls > 0 || frame.asked.draws > 0 {
            self.last_with_calls = self.last_with_calls.max(Some(frame.frame));
        }
        for (source, (_, values)) in self.sources.iter().zip(&mut self.columns) {
            values.push(source.value(frame).unwrap_or(f64::NAN));
        }
    }

    pub fn column(&self, name: &str) -> Result<&[f64], String> {
        let found = self.columns.iter().find(|(its, _)| its == name).map(|(_, values)| &values[..]);
        found.ok_or_else(|| {
            format!("there is no column named {name} with numbers; there are {}", self.offered.join(", "))
        })
    }

    /// Puts the rows in the order of their frames, as a spreadsheet may have sorted them, and drops the first few.
    pub fn skip(&mut self, frames: usize) -> Result<(), String> {
        match self.frames.len() {
            0 => {
                return Err(
                    "there are no frames: the program never swapped, or ended before those asked for".into(),
                );
            }
            all if all <= frames => return Err(format!("skipping {frames} frames leaves none of the {all}")),
            _ => {}
        }
        let mut order: Vec<usize> = (0..self.frames.len()).collect();
        order.sort_by_key(|&row| self.frames[row]);
        self.frames = order[frames..].iter().map(|&row| self.frames[row]).collect();
        for (_, values) in &mut self.columns {
            *values = order[frames..].iter().map(|&row| values[row]).collect();
        }
        Ok(())
    }

    /// Refuses frames that would be within any limit because the proxy saw nothing of them. They must be in order.
    pub fn require_calls(&self) -> Result<(), String> {
        // Frame 0 may have the set-up, from before the program turned to another loader or thread.
        let first = self.frames.iter().find(|&&frame| frame > 0).or(self.frames.first());
        if self.last_with_calls.as_ref() >= first {
            return Ok(());
        }
        Err("the frames have no GL calls. If glowscope is embedded, load GL through `Profiler::wrap`, and call \
             `end_frame` on the thread that draws"
            .into())
    }
}
