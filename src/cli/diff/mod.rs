//! `glowscope diff`.

mod judge;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use self::judge::{Verdict, at, mean};
use super::{CHECK_FAILED, frame_table, print};
use crate::budget::{FrameTable, column_name};
use crate::export::is_number_column;
use crate::stats::Table;

/// Where one of these has fallen by a quarter, a rise in another count is its price, as a batcher's uploads are.
const TOTALS: [&str; 4] = ["calls", "draws", "driver_calls", "driver_draws"];
/// Parts of the frame's time, one of which rises when another falls, and memory, which may be a price worth paying.
const BY_NAME_ONLY: [&str; 9] = [
    "program_ms",
    "gl_ms",
    "wait_ms",
    "swap_ms",
    "compile_ms",
    "memory_bytes",
    "texture_bytes",
    "buffer_bytes",
    "target_bytes",
];
/// Uploads may rise by this much a frame as that price, or by so much for each draw or other call that is saved.
const FREE_UPLOAD_BYTES: f64 = 65536.0;
const BYTES_A_SAVED_DRAW: f64 = 1024.0;
const BYTES_A_SAVED_CALL: f64 = 64.0;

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

impl Arguments {
    fn read(&self, path: &Path) -> Result<FrameTable> {
        let is_measure = |name: &str| {
            !matches!(name, "frame" | "analyzed") && !BY_NAME_ONLY.contains(&name) && is_number_column(name)
        };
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
            .and_then(|()| table.require_calls())
            .and_then(|()| self.columns.iter().try_for_each(|name| table.column(name).map(drop)));
        checked.map_err(anyhow::Error::msg).with_context(|| format!("cannot compare {}", path.display()))?;
        for (_, values) in &mut table.columns {
            values.retain(|value| !value.is_nan());
        }
        Ok(table)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (before, after) = std::thread::scope(|scope| {
        let before = scope.spawn(|| arguments.read(&arguments.before));
        let after = arguments.read(&arguments.after);
        anyhow::Ok((before.join().expect("reading does not panic")?, after?))
    })?;
    let (mut same, mut missing, mut higher) = (Vec::new(), Vec::new(), Vec::new());
    let (mut table, mut changed, mut price) = (Table::default(), 0, Price::default());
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
        let is_time = name.ends_with("_ms");
        let judgement =
            if is_time { judge::time(sides, arguments.threshold.into()) } else { judge::count(sides) };
        let word = match judgement.verdict {
            Verdict::Same => {
                same.push(name.as_str());
                continue;
            }
            Verdict::Noise => "noise",
            Verdict::TooFewFrames => "too few frames",
            Verdict::Lower => {
                price.add_fall(name, sides.map(mean));
                "lower"
            }
            Verdict::Higher => {
                higher.push((name.as_str(), mean(sides[1]) - mean(sides[0])));
                "higher"
            }
        };
        let figures = sides.map(|side| {
            [50.0, 95.0, 99.0].map(|percent| format!("{:.*}", 3 * usize::from(is_time), at(side, percent)))
        });
        changed += 1;
        table.row(
            [name.clone()]
                .into_iter()
                .chain(figures.into_iter().flatten())
                .chain([judgement.evidence, word.into()]),
        );
    }
    higher.retain(|&(name, rise)| !arguments.columns.is_empty() || !price.covers(name, rise));
    let regressed: Vec<&str> = higher.into_iter().map(|(name, _)| name).collect();
    ensure!(changed + same.len() > 0, "the two runs have no column with values in common");
    print(format!("{} frames before, {} after", before.frames.len(), after.frames.len()))?;
    if changed > 0 {
        print(table)?;
    }
    for (heading, names) in [("The same", &same), ("Not in both", &missing), ("Regressed", &regressed)] {
        if !names.is_empty() {
            print(format!("{heading}: {}", names.join(", ")))?;
        }
    }
    Ok(if arguments.fail_on_regression && !regressed.is_empty() {
        CHECK_FAILED.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// What may rise, in return for the totals that have fallen.
#[derive(Default)]
struct Price {
    /// `None` while none has.
    upload_bytes: Option<f64>,
}

impl Price {
    fn add_fall(&mut self, column: &str, [before, after]: [f64; 2]) {
        if TOTALS.contains(&column) && after <= 0.75 * before {
            let each = if column.ends_with("draws") { BYTES_A_SAVED_DRAW } else { BYTES_A_SAVED_CALL };
            self.upload_bytes =
                Some(self.upload_bytes.unwrap_or(FREE_UPLOAD_BYTES).max(each * (before - after)));
        }
    }

    fn covers(&self, column: &str, rise: f64) -> bool {
        match self.upload_bytes {
            Some(most) if column.ends_with("_bytes") => rise <= most,
            Some(_) => !column.ends_with("_ms") && column != "syncs" && !TOTALS.contains(&column),
            None => false,
        }
    }
}
