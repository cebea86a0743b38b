//! Limits on a run's frames, for tests and CI.

mod limit;
mod table;

use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::{error, fmt};

use crate::stats::FrameStats;

pub use limit::{Limit, column_name};
pub use table::{FrameTable, percentile};

/// More frames than this over a limit are only counted.
const MAX_NAMED_FRAMES: usize = 10;

/// Limits on the columns of the CSV, such as `draws` or `frame_ms`.
///
/// ```
/// # let mut frame = glowscope::FrameStats::default();
/// # frame.asked.calls = 1;
/// # let frames = vec![frame; 20];
/// use glowscope::Budget;
///
/// // let frames = profiler.frames_since(0);
/// Budget::new().max("draws", 100.0).percentile("frame_ms", 95.0, 16.7).skip(10).check(&frames)?;
/// # Ok::<(), glowscope::BudgetError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Budget {
    pub(crate) limits: Vec<Limit>,
    skip: usize,
}

/// What kind of failure a [`BudgetError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BudgetErrorKind {
    /// The check was made, and frames are over a limit.
    Exceeded,
    /// The budget cannot be read, has no limits, or has one that makes no sense.
    InvalidBudget,
    /// The frames prove nothing: there are none, or they lack GL calls or a value.
    UnusableFrames,
}

/// Frames are over a [`Budget`], or cannot be held against it. The message names the frames or the cause.
/// For text that is not TOML, its [`source`](error::Error::source) is the parser's error.
#[derive(Clone)]
pub struct BudgetError {
    kind: BudgetErrorKind,
    message: String,
    source: Option<Arc<dyn error::Error + Send + Sync + RefUnwindSafe>>,
}

impl BudgetError {
    fn invalid(message: impl Into<String>) -> Self {
        Self { kind: BudgetErrorKind::InvalidBudget, message: message.into(), source: None }
    }

    fn unusable(message: String) -> Self {
        Self { kind: BudgetErrorKind::UnusableFrames, message, source: None }
    }

    /// What went wrong.
    pub fn kind(&self) -> BudgetErrorKind {
        self.kind
    }

    /// Whether the check was made and failed. Otherwise the budget or the frames are at fault.
    pub fn is_exceeded(&self) -> bool {
        self.kind == BudgetErrorKind::Exceeded
    }
}

impl fmt::Display for BudgetError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// The message, so that a failed `unwrap` can be read.
impl fmt::Debug for BudgetError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl error::Error for BudgetError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl Budget {
    /// One with no limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// No frame may have more than `most` in this column.
    pub fn max(self, column: &str, most: f64) -> Self {
        self.percentile(column, 100.0, most)
    }

    /// At least `percent` of the frames must have no more than `most` in this column.
    pub fn percentile(mut self, column: &str, percent: f64, most: f64) -> Self {
        self.limits.push(Limit { column: column_name(column), percent, most });
        self
    }

    /// Leaves out this many frames at the start, in which the program loads and warms up.
    pub fn skip(self, frames: usize) -> Self {
        Self { skip: frames, ..self }
    }

    /// Reads the text of a budget file.
    ///
    /// ```
    /// let budget = glowscope::Budget::from_toml("skip = 10 \n [max] \n draws = 100 \n [p95] \n frame_ms = 16.7")?;
    /// # Ok::<(), glowscope::BudgetError>(())
    /// ```
    #[cfg(feature = "toml")]
    pub fn from_toml(text: &str) -> Result<Self, BudgetError> {
        let table = text.parse::<toml::Table>().map_err(|error| {
            let invalid = BudgetError::invalid(error.to_string());
            BudgetError { source: Some(Arc::new(error)), ..invalid }
        })?;
        let mut budget = Self::new();
        table.iter().try_for_each(|(key, value)| budget.add_toml(key, value))?;
        Ok(budget)
    }

    #[cfg(feature = "toml")]
    fn add_toml(&mut self, path: &str, value: &toml::Value) -> Result<(), BudgetError> {
        use toml::Value;
        let number = match value {
            Value::Table(table) => {
                return table
                    .iter()
                    .try_for_each(|(key, value)| self.add_toml(&format!("{path}.{key}"), value));
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if column_name(path) != "skip" {
            self.limits.push(Limit::parse(path, &number)?);
            return Ok(());
        }
        self.skip = number.trim().parse().map_err(|_| {
            BudgetError::invalid(format!("skip is {number}, which is not a number of frames"))
        })?;
        Ok(())
    }

    /// Succeeds only if the frames are within every limit. An unknown column, a missing value (other than some of the
    /// GPU's times), no limits, no frames and frames with no GL calls are all errors.
    pub fn check(&self, frames: &[FrameStats]) -> Result<(), BudgetError> {
        let mut table = FrameTable::of_stats(|name| self.wants(name));
        frames.iter().for_each(|frame| table.push(frame));
        self.judge(table).map(drop)
    }

    pub(crate) fn wants(&self, column: &str) -> bool {
        self.limits.iter().any(|limit| limit.column == column)
    }

    /// Gives a line for each limit.
    pub(crate) fn judge(&self, mut table: FrameTable) -> Result<String, BudgetError> {
        if self.limits.is_empty() {
            return Err(BudgetError::invalid("the budget has no limits, so it would pass anything"));
        }
        table.skip(self.skip).and_then(|()| table.require_calls()).map_err(BudgetError::unusable)?;
        let outcomes: Vec<_> =
            self.limits.iter().map(|limit| judge(limit, &table)).collect::<Result<_, _>>()?;
        let (passes, lines): (Vec<bool>, Vec<String>) = outcomes.into_iter().unzip();
        let message = lines.join("\n");
        if passes.contains(&false) {
            Err(BudgetError { kind: BudgetErrorKind::Exceeded, message, source: None })
        } else {
            Ok(message)
        }
    }
}

fn judge(limit: &Limit, table: &FrameTable) -> Result<(bool, String), BudgetError> {
    limit.validate()?;
    let values = table.column(&limit.column).map_err(BudgetError::invalid)?;
    let mut known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let found = percentile(&mut known, limit.percent).ok_or_else(|| {
        BudgetError::unusable(format!("no frame has a value for {}, so it cannot be checked", limit.column))
    })?;
    // Only a GPU's times go missing in the ordinary way.
    if let Some(at) = values.iter().position(|value| value.is_nan()).filter(|_| limit.column != "gpu_ms") {
        return Err(BudgetError::unusable(format!(
            "frame {} has no value for {}, so it cannot be checked",
            table.frames[at], limit.column
        )));
    }
    let passes = found <= limit.most;
    let shown = |value: f64| (value * 1e4).round() / 1e4;
    let (verdict, side) = if passes { ("ok  ", "within") } else { ("FAIL", "over") };
    let mut line =
        format!("{verdict} {limit} is {}, {side} {}, in {} frames", shown(found), limit.most, known.len());
    if known.len() < values.len() {
        line += &format!(" ({} more have no value)", values.len() - known.len());
    }
    if !passes {
        let over = table.frames.iter().zip(values).filter(|&(_, &value)| value > limit.most);
        let named: Vec<_> = over
            .clone()
            .take(MAX_NAMED_FRAMES)
            .map(|(frame, &value)| format!("{frame} ({})", shown(value)))
            .collect();
        line += &format!("\n     {} over: frame {}", over.clone().count(), named.join(", "));
        if let Some((frame, _)) =
            over.clone().max_by(|a, b| a.1.total_cmp(b.1)).filter(|_| over.count() > named.len())
        {
            line += &format!(" and more; the worst is frame {frame}");
        }
    }
    Ok((passes, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(draws: &[u64]) -> Vec<FrameStats> {
        let frame = |(frame, &draws)| FrameStats {
            frame,
            asked: crate::stats::Counts { draws, ..Default::default() },
            ..Default::default()
        };
        (0..).zip(draws).map(frame).collect()
    }

    #[test]
    fn it_names_the_frames_that_are_over() {
        let frames = frames(&[900, 100, 101, 5]);
        let error = Budget::new().max("Draws", 100.0).skip(1).check(&frames).unwrap_err();
        assert!(error.is_exceeded() && error.to_string().ends_with("1 over: frame 2 (101)"), "{error}");
        Budget::new().percentile("draws", 50.0, 100.0).check(&frames).unwrap();
        assert!(Budget::new().percentile("draws", 51.0, 100.0).check(&frames).unwrap_err().is_exceeded());
    }

    #[test]
    fn what_cannot_be_checked_never_passes() {
        let within = || Budget::new().max("draws", 9.0);
        for (budget, frames, cause) in [
            (within().max("drawz", 9.0), frames(&[1]), "no column named drawz"),
            (within().max("gpu_ms", 9.0), frames(&[1]), "no frame has a value"),
            (within().max("calls", f64::NAN), frames(&[1]), "must be"),
            (within().percentile("calls", 0.0, 1.0), frames(&[1]), "must be"),
            (within().skip(1), frames(&[1]), "leaves none"),
            (within(), frames(&[]), "no frames"),
            (within(), frames(&[0, 0]), "no GL calls"),
            (within(), frames(&[1, 0, 0]), "no GL calls"),
            (within().skip(2), frames(&[1, 1, 0]), "no GL calls"),
            (Budget::new(), frames(&[1]), "no limits"),
        ] {
            let error = budget.check(&frames).unwrap_err();
            assert!(!error.is_exceeded() && error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    #[cfg(feature = "toml")]
    fn a_file_may_put_the_column_or_the_statistic_first() {
        for text in
            ["[p99.9]\nframe_ms = 8", "[Frame_MS]\nP99.9 = \"8\"", "\"frame ms\" = { \"p99.9\" = 8.0 }"]
        {
            let limit = Limit { column: "frame_ms".into(), percent: 99.9, most: 8.0 };
            assert_eq!(Budget::from_toml(text).unwrap().limits, [limit]);
        }
        let unreadable = Budget::from_toml("draws: 5").unwrap_err();
        assert!(
            unreadable.kind() == BudgetErrorKind::InvalidBudget
                && error::Error::source(&unreadable).is_some()
        );
        assert!(
            ["draws = true", "[min]\ndraws = 1", "skip = -1", "draws: 5"]
                .iter()
                .all(|text| Budget::from_toml(text).is_err())
        );
    }
}
