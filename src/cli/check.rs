//! `glowscope check`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::{CHECK_FAILED, frame_table, print};

use crate::budget::{Budget, Limit};

const MAX_BUDGET_BYTES: u64 = 1 << 20;

/// Holds a trace or a CSV file against a budget, and exits with 1 if it is over
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope check frames.csv --max draws=100
  glowscope check game.gltrace --max frame_ms.p95=16.7 --max syncs=0 --skip 10
  glowscope check frames.csv --budget budget.toml

A budget file:
  skip = 10
  [max]
  draws = 100
  [p95]
  frame_ms = 16.7")]
pub struct Arguments {
    file: PathBuf,
    /// The most that any frame may have in a column; COLUMN.p95 limits a percentile instead
    #[arg(long, value_name = "COLUMN=N", value_parser = parse_limit, required_unless_present = "budget")]
    max: Vec<Limit>,
    /// Take limits from this TOML file too
    #[arg(long, value_name = "FILE")]
    budget: Option<PathBuf>,
    /// Leave out this many warm-up frames
    #[arg(long, value_name = "N")]
    skip: Option<usize>,
}

fn parse_limit(text: &str) -> Result<Limit> {
    let (name, most) = text.split_once('=').context("expected a column and a limit, such as draws=100")?;
    Ok(Limit::parse(name, most)?)
}

fn read_budget(path: &Path) -> Result<Budget> {
    let mut text = Vec::new();
    frame_table::decoded(File::open(path)?).take(MAX_BUDGET_BYTES).read_to_end(&mut text)?;
    ensure!((text.len() as u64) < MAX_BUDGET_BYTES, "it is over the limit of 1 MiB");
    Ok(Budget::from_toml(&String::from_utf8_lossy(&text))?)
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let read = |path: &PathBuf| {
        read_budget(path).with_context(|| format!("cannot use the budget in {}", path.display()))
    };
    let mut budget = arguments.budget.as_ref().map(read).transpose()?.unwrap_or_default();
    budget.limits.extend(arguments.max);
    if let Some(frames) = arguments.skip {
        budget = budget.skip(frames);
    }
    match budget.judge(frame_table::read(&arguments.file, |column| budget.wants(column))?) {
        Ok(lines) => print(lines).map(|()| ExitCode::SUCCESS),
        Err(error) if error.is_exceeded() => print(error).map(|()| CHECK_FAILED.into()),
        Err(error) => Err(error).with_context(|| format!("cannot check {}", arguments.file.display())),
    }
}
