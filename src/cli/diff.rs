//! `glowscope diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::{CHECK_FAILED, frame_table, print};
use crate::budget::{FrameTable, column_name, percentile};
use crate::export::is_number_column;
use crate::stats::Table;

/// Neighbouring frames are alike, so each run is cut into this many stretches, and those are compared in pairs.
const STRETCHES: usize = 16;
/// With fewer, even a change in every one could well be chance.
const MIN_TIMED_STRETCHES: usize = 8;
/// The least change in a count's mean that matters, in percent.
const COUNT_THRESHOLD: f64 = 1.0;

/// Where one of these has fallen by a quarter, a rise in another count is its price, as a batcher's uploads are.
const TOTALS: [&str; 4] = ["calls", "draws", "driver_calls", "driver_draws"];

/// Compares two traces or CSV files column by column, and tells real changes from noise
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope diff before.csv after.csv
  glowscope diff main.gltrace branch.gltrace --fail-on-regression --columns draws,cpu_ms")]
pub struct Arguments {
    before: PathBuf,
    after: PathBuf,
    /// Exit with 1 if a time or a count is really higher
    #[arg(long)]
    fail_on_regression: bool,
    /// Compare only these columns
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = |name: &str| anyhow::Ok(column_name(name)))]
    columns: Vec<String>,
    /// Leave out this many warm-up frames [default: frame 0, which has the set-up]
    #[arg(long, value_name = "N")]
    skip: Option<usize>,
    /// The least change in a time that counts, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 10, value_parser = clap::value_parser!(u16).range(0..=1000))]
    threshold: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Same,
    Noise,
    TooFewFrames,
    Lower,
    Higher,
}

type Statistic = (&'static str, fn(&[f64]) -> f64);

const MEAN: Statistic = ("mean", |values| values.iter().sum::<f64>() / values.len() as f64);
const P50: Statistic = ("p50", |values| at(values, 50.0));
const P95: Statistic = ("p95", |values| at(values, 95.0));

fn at(values: &[f64], percent: f64) -> f64 {
    percentile(&mut values.to_vec(), percent).unwrap_or(f64::NAN)
}

/// A change is real if it is large enough, and at most an eighth of the steps go the other way. `weigh` gives a
/// step's say in that. Gives the change in percent too.
fn compare(
    sides: [&[f64]; 2],
    (_, statistic): Statistic,
    threshold: f64,
    weigh: fn(f64) -> f64,
) -> (Verdict, f64) {
    let stretches = STRETCHES.min(sides[0].len()).min(sides[1].len());
    let stretch = |side: &[f64], at: usize| {
        statistic(&side[at * side.len() / stretches..(at + 1) * side.len() / stretches])
    };
    let steps: Vec<f64> = (0..stretches).map(|at| stretch(sides[1], at) - stretch(sides[0], at)).collect();
    let [rises, falls] = [1.0, -1.0]
        .map(|sign| steps.iter().filter(|&step| step * sign > 0.0).map(|&step| weigh(step)).sum::<f64>());
    let [before, after] = sides.map(statistic);
    let change = if before == after { 0.0 } else { (after / before - 1.0) * 100.0 };
    let verdict = match change {
        0.0 if rises + falls == 0.0 => Verdict::Same,
        _ if change > threshold && falls * 8.0 <= rises + falls => Verdict::Higher,
        _ if change < -threshold && rises * 8.0 <= rises + falls => Verdict::Lower,
        _ => Verdict::Noise,
    };
    (verdict, change)
}

/// Gives the verdict, with the statistic that it rests on and that one's change.
fn judge(sides: [&[f64]; 2], is_time: bool, threshold: f64) -> (Verdict, &'static str, f64) {
    let by = |statistic: Statistic, threshold| {
        // One slow spell must not outweigh the rest of a run, but a count is exact.
        let (verdict, change) =
            compare(sides, statistic, threshold, if is_time { |_| 1.0 } else { f64::abs });
        (verdict, statistic.0, change)
    };
    if !is_time {
        return by(MEAN, COUNT_THRESHOLD);
    }
    let (typical, slow) = (by(P50, threshold), by(P95, threshold));
    match (typical.0, slow.0) {
        (Verdict::Same, Verdict::Same) => typical,
        (Verdict::Higher, _)
            if sides.iter().all(|side| side.len() > 2) && at(sides[1], 1e-9) > 2.0 * at(sides[0], 100.0) =>
        {
            typical
        }
        _ if sides.iter().any(|side| side.len() < MIN_TIMED_STRETCHES) => {
            (Verdict::TooFewFrames, typical.1, typical.2)
        }
        (Verdict::Higher, _) => typical,
        (_, Verdict::Higher) | (Verdict::Same | Verdict::Noise, Verdict::Lower) => slow,
        _ => typical,
    }
}

impl Arguments {
    fn read(&self, path: &Path) -> Result<FrameTable> {
        let is_measure = |name: &str| !matches!(name, "frame" | "analyzed") && is_number_column(name);
        let mut table = frame_table::read(path, |name| {
            if self.columns.is_empty() {
                is_measure(name)
            } else {
                self.columns.iter().any(|wanted| wanted == name)
            }
        })?;
        let has_set_up = table.frames.len() > 1 && table.frames.contains(&0);
        let checked = table
            .skip(self.skip.unwrap_or(has_set_up.into()))
            .and_then(|()| self.columns.iter().try_for_each(|name| table.column(name).map(drop)));
        checked.map_err(anyhow::Error::msg).with_context(|| format!("cannot compare {}", path.display()))?;
        table.columns.iter_mut().for_each(|(_, values)| values.retain(|value| !value.is_nan()));
        Ok(table)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (before, after) = std::thread::scope(|scope| {
        let before = scope.spawn(|| arguments.read(&arguments.before));
        let after = arguments.read(&arguments.after);
        anyhow::Ok((before.join().expect("reading does not panic")?, after?))
    })?;
    let (mut table, mut same, mut missing, mut higher, mut compared) =
        (Table::default(), Vec::new(), Vec::new(), Vec::new(), 0);
    let mut totals_fell = false;
    table.row(["", "before p50", "p95", "p99", "after p50", "p95", "p99", "change", ""]);
    let only_after = after.columns.iter().filter(|(name, _)| before.column(name).is_err());
    for (name, _) in before.columns.iter().chain(only_after) {
        let sides = [&before, &after].map(|run| run.column(name).unwrap_or_default());
        if sides.iter().any(|side| side.is_empty()) {
            ensure!(
                arguments.columns.is_empty(),
                "{name} has no values in one of the runs, so it cannot be compared"
            );
            missing.push(name.as_str());
            continue;
        }
        compared += 1;
        let is_time = name.ends_with("_ms");
        let (verdict, statistic, change) = judge(sides, is_time, arguments.threshold.into());
        let word = match verdict {
            Verdict::Same => {
                same.push(name.as_str());
                continue;
            }
            Verdict::Noise => "noise",
            Verdict::TooFewFrames => "too few frames",
            Verdict::Lower => (totals_fell |= TOTALS.contains(&name.as_str()) && change <= -25.0, "lower").1,
            Verdict::Higher => (higher.push(name.as_str()), "higher").1,
        };
        let figures = sides.map(|side| {
            [50.0, 95.0, 99.0].map(|percent| format!("{:.*}", 3 * usize::from(is_time), at(side, percent)))
        });
        let change = if change.is_finite() { format!("{statistic} {change:+.1}%") } else { "from 0".into() };
        table.row(
            [name.clone()].into_iter().chain(figures.into_iter().flatten()).chain([change, word.into()]),
        );
    }
    let is_trade = totals_fell && arguments.columns.is_empty();
    higher.retain(|name| !is_trade || name.ends_with("_ms") || *name == "syncs" || TOTALS.contains(name));
    ensure!(compared > 0, "the two runs have no column with values in common");
    print(format!("{} frames before, {} after", before.frames.len(), after.frames.len()))?;
    (compared > same.len()).then(|| print(table)).transpose()?;
    for (heading, names) in [("The same", &same), ("Not in both", &missing), ("Regressed", &higher)] {
        (!names.is_empty()).then(|| print(format!("{heading}: {}", names.join(", ")))).transpose()?;
    }
    Ok(if arguments.fail_on_regression && !higher.is_empty() {
        CHECK_FAILED.into()
    } else {
        ExitCode::SUCCESS
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times with jitter, and a slow spell somewhere.
    fn times(seed: u64, typical: f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let spell = random.usize(..600);
        (0..800)
            .map(|frame| {
                typical
                    * (0.8 + random.f64() * 0.4)
                    * if (spell..spell + 120).contains(&frame) { 2.0 } else { 1.0 }
            })
            .collect()
    }

    #[test]
    fn jitter_and_slow_spells_are_noise_and_a_shift_is_not() {
        for seed in 0..40 {
            let before = times(seed, 10.0);
            assert_eq!(judge([&before, &times(seed + 100, 10.0)], true, 10.0).0, Verdict::Noise);
            assert_eq!(judge([&before, &times(seed, 12.0)], true, 10.0).0, Verdict::Higher);
            assert_eq!(judge([&before, &times(seed + 100, 4.0)], true, 10.0).0, Verdict::Lower);
        }
    }

    #[test]
    fn regular_hitches_and_a_count_that_rises_in_one_scene_are_real() {
        let hitching: Vec<f64> = (0..800).map(|frame| if frame % 10 == 0 { 30.0 } else { 10.0 }).collect();
        assert_eq!(judge([&[10.0; 800], &hitching], true, 10.0), (Verdict::Higher, "p95", 200.0));
        let one_scene = [[50.0; 100], [50.0; 100], [80.0; 100]].concat();
        assert_eq!(judge([&[50.0; 300], &one_scene], false, 10.0).0, Verdict::Higher);
        let mostly = [&[1000.0; 13][..], &[98.0; 3]].concat();
        assert_eq!(judge([&[100.0; 16], &mostly], false, 10.0).0, Verdict::Higher);
        assert_eq!(judge([&[1.0; 3], &[1.9; 3]], true, 10.0).0, Verdict::TooFewFrames);
        assert_eq!(judge([&[1.0; 3], &[9.0; 3]], true, 10.0).0, Verdict::Higher);
    }
}
