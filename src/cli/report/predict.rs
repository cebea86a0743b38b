//! What each setting of `--optimize` would save. The real optimiser runs on the trace, and nothing is drawn.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::budget::FrameTable;
use crate::replay::{Outline, Player, Step};
use crate::stats::{Optimize, Unmerged};
use crate::surfaces::Surfaces;
use crate::trace::Reader;

/// A longer trace is predicted from its first frames.
const MAX_CALLS: f64 = 2_000_000.0;

/// What the driver would receive, summed over the report's first `frames` frames.
#[derive(Serialize)]
pub struct Prediction {
    pub optimize: Optimize,
    pub frames: u64,
    pub calls: u64,
    pub draws: u64,
    pub driver_calls: u64,
    pub driver_draws: u64,
    pub unmerged: Unmerged,
}

/// Gives the driver's name too.
fn one(path: &Path, outline: &Outline, frames: &[u64], optimize: Optimize) -> Result<(Prediction, String)> {
    let mut surfaces = Surfaces::headless(outline.replay_api(path)?, [1, 1], outline.format())?;
    let (mut reader, mut player) = (Reader::open(path)?, Player::new(outline));
    player.draws_nothing = true;
    player.profiler.set_optimize(optimize);
    // Which merges pay depends on the device, which this machine may not be.
    player.profiler.set_eager(true);
    player.profiler.set_gpu_timing(false);
    let mut sum = Prediction {
        optimize,
        frames: 0,
        calls: 0,
        draws: 0,
        driver_calls: 0,
        driver_draws: 0,
        unmerged: Unmerged::default(),
    };
    while sum.frames < frames.len() as u64
        && let Some(event) = reader.next_event()?
    {
        if let Step::Frame { number, .. } = player.play(event, &mut surfaces)?
            && let Some(stats) = player.profiler.last_frame().filter(|_| number >= frames[0])
        {
            sum.frames += 1;
            sum.unmerged.add_frame(player.profiler.history().causes());
            (sum.calls, sum.draws) = (sum.calls + stats.asked.calls, sum.draws + stats.asked.draws);
            (sum.driver_calls, sum.driver_draws) =
                (sum.driver_calls + stats.sent.calls, sum.driver_draws + stats.sent.draws);
        }
    }
    Ok((sum, player.profiler.device().unwrap_or_default().renderer))
}

/// Gives a note too, if the driver is not the one that was recorded.
pub fn all(path: &Path, outline: &Outline, table: &FrameTable) -> Result<(Vec<Prediction>, Option<String>)> {
    let calls = table.column("calls").map_err(anyhow::Error::msg)?.iter();
    let calls_before = calls.scan(0.0, |sum, calls| Some(std::mem::replace(sum, *sum + calls)));
    let within = calls_before.take_while(|&sum| sum < MAX_CALLS).count();
    let frames = Some(&table.frames[..within])
        .filter(|frames| !frames.is_empty())
        .context("the trace has no frames")?;
    let settings = [Optimize::CACHE, Optimize::CACHE_AND_BATCH, Optimize::ALL];
    let (predictions, renderers): (_, Vec<_>) =
        settings.into_iter().map(|optimize| one(path, outline, frames, optimize)).collect::<Result<_>>()?;
    let is_same = outline.contexts.values().any(|context| context.device.renderer == renderers[0]);
    Ok((
        predictions,
        (!is_same).then(|| format!("That is on {}. The recorded device's limits may differ.", renderers[0])),
    ))
}
