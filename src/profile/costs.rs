//! Shares a frame's time among its draws, and among the passes, programs and groups that they make up.
//!
//! Timing each draw is quick but can mislead. A tiler draws a whole pass at once, so a timer around one draw means
//! little, and a wait after one makes it store and load every tile. So the pieces are believed only if they add up to
//! the frame. Otherwise the frame is timed with each piece of work left out.

use std::time::Instant;

use anyhow::{Result, ensure};
use glow::HasContext;
use serde::Serialize;

use super::frame::LoopedFrame;
use super::survey::Work;
use super::timing::{Change, Cost, Repeats, Selection, compare, milliseconds_since, time_once};
use crate::gl::enums::*;
use crate::stats::quantile;

/// The pieces are believed if their sum is within these shares of the frame.
const BELIEVED: std::ops::RangeInclusive<f64> = 0.7..=1.5;

/// How the time of a part of a frame is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// A timer query around each draw
    Timers,
    /// Waiting for each draw to finish
    Waits,
    /// Timing the frame with that work left out
    LeaveOut,
}

/// Each item's time, with the calls that come between it and the one before.
pub struct ItemCosts {
    pub method: Method,
    /// Under [`Method::LeaveOut`], these only rank the items.
    pub costs: Vec<Cost>,
    /// The GPU's part of the frame, if timers that can be believed gave it.
    pub gpu_ms: Option<f64>,
    resolution_ms: f64,
}

/// Each item's time on the CPU, and until it is drawn if `waits`. The whole frame's is taken in turns with them.
fn by_clock(frame: &mut LoopedFrame, waits: bool, repeats: Repeats) -> Result<(Vec<Cost>, f64)> {
    let (mut samples, mut frames) = (vec![Vec::new(); frame.survey.items.len()], Vec::new());
    repeats.run(|| {
        (repeats.tick)()?;
        frames.push(time_once(frame)?);
        let mut started = Instant::now();
        frame.play_with(|rig, index, item| {
            rig.play(item.ops.clone())?;
            if waits {
                rig.finish();
            }
            samples[index].push(milliseconds_since(std::mem::replace(&mut started, Instant::now())));
            Ok(())
        })?;
        frame.rig.finish();
        Ok(())
    })?;
    Ok((samples.iter_mut().map(|samples| Cost::of(samples)).collect(), Cost::of(&mut frames).ms))
}

fn has_timers(frame: &LoopedFrame) -> bool {
    let (gl, items) = (&frame.rig.gl, &frame.survey);
    let (version, has) = (gl.version(), |name| gl.supported_extensions().contains(name));
    let is_offered = match version.is_embedded {
        true => has("GL_EXT_disjoint_timer_query"),
        false => (version.major, version.minor) >= (3, 3) || has("GL_ARB_timer_query"),
    };
    // A query belongs to one context.
    let context = frame.rig.player.context_id();
    is_offered && frame.draws_pixels && items.passes.iter().all(|pass| Some(pass.target.context) == context)
}

/// Each item's time on the GPU.
fn by_timers(frame: &mut LoopedFrame, repeats: Repeats) -> Result<Vec<Cost>> {
    let (count, context) = (frame.survey.items.len(), frame.rig.player.context_id());
    let mut samples = vec![Vec::new(); count];
    // SAFETY: the player keeps its context current, and each query is used only in the context that made it.
    unsafe {
        let queries = (0..count).map(|_| frame.rig.gl.create_query()).collect::<Result<Vec<_>, _>>();
        let queries = queries.map_err(anyhow::Error::msg)?;
        repeats.run(|| {
            (repeats.tick)()?;
            let mut is_timed = vec![false; count];
            frame.play_with(|rig, index, item| {
                is_timed[index] = rig.player.context_id() == context;
                if !is_timed[index] {
                    return rig.play(item.ops.clone());
                }
                rig.gl.begin_query(TIME_ELAPSED, queries[index]);
                rig.play(item.ops.clone())?;
                rig.gl.end_query(TIME_ELAPSED);
                Ok(())
            })?;
            for ((samples, &query), is_timed) in samples.iter_mut().zip(&queries).zip(is_timed) {
                let nanoseconds =
                    if is_timed { frame.rig.gl.get_query_parameter_u32(query, QUERY_RESULT) } else { 0 };
                samples.push(f64::from(nanoseconds) / 1e6);
            }
            Ok(())
        })?;
        for query in queries {
            frame.rig.gl.delete_query(query);
        }
    }
    Ok(samples.iter_mut().map(|samples| Cost::of(samples)).collect())
}

fn total(costs: &[Cost]) -> f64 {
    costs.iter().map(|cost| cost.ms).sum()
}

impl ItemCosts {
    /// `whole` is the frame's time, and `driver_ms` the driver's part of it.
    pub fn measure(
        frame: &mut LoopedFrame,
        whole: Cost,
        driver_ms: f64,
        wanted: Option<Method>,
        repeats: Repeats,
    ) -> Result<Self> {
        ensure!(
            wanted != Some(Method::Timers) || has_timers(frame),
            "this driver has no timer queries for this frame"
        );
        // A software renderer's timers are the CPU's clock, or restart in every tile.
        if wanted.map_or(has_timers(frame) && !frame.device.is_software(), |method| method == Method::Timers)
        {
            let repeats = Repeats { time: repeats.time / 2, ..repeats };
            let (on_gpu, on_cpu) = (by_timers(frame, repeats)?, by_clock(frame, false, repeats)?.0);
            let gpu_ms = total(&on_gpu);
            let add = |(gpu, cpu): (&Cost, &Cost)| Cost {
                ms: gpu.ms + cpu.ms,
                spread_ms: gpu.spread_ms + cpu.spread_ms,
                too_small: false,
            };
            let costs: Vec<_> = on_gpu.iter().zip(&on_cpu).map(add).collect();
            // The CPU and the GPU may work at once, so their sum can be twice the frame.
            let is_believed =
                gpu_ms <= BELIEVED.end() * whole.ms && total(&costs) >= BELIEVED.start() * whole.ms;
            if is_believed || wanted.is_some() {
                let gpu_ms = is_believed.then_some(gpu_ms);
                return Ok(Self { method: Method::Timers, costs, gpu_ms, resolution_ms: 0.002 });
            }
        }
        // Where the driver is all that takes time, the CPU's clock alone shares it out, and no wait need disturb it.
        let waits = driver_ms < 0.8 * whole.ms;
        let (mut costs, frame_ms) = by_clock(frame, waits, repeats)?;
        let (measured_ms, mut times) = (total(&costs), costs.iter().map(|cost| cost.ms).collect::<Vec<_>>());
        // A wait takes time of its own, which is no more than the quickest items took in all.
        let excess_ms = (measured_ms - frame_ms).max(0.0) / costs.len().max(1) as f64;
        let wait_ms = if times.is_empty() { 0.0 } else { excess_ms.min(quantile(&mut times, 0.1)) };
        for cost in &mut costs {
            cost.ms = (cost.ms - wait_ms).max(0.0);
        }
        let share = total(&costs) / frame_ms.max(1e-9);
        let is_believed = BELIEVED.contains(&share) && measured_ms <= 2.5 * frame_ms;
        // The machine's speed may have drifted since the frame was timed, and the parts must not add up to more.
        let scale = whole.ms / frame_ms.max(total(&costs)).max(1e-9);
        for cost in &mut costs {
            (cost.ms, cost.spread_ms) = (cost.ms * scale, cost.spread_ms * scale);
        }
        let method =
            wanted.unwrap_or(if is_believed || costs.len() < 2 { Method::Waits } else { Method::LeaveOut });
        Ok(Self { method, costs, gpu_ms: None, resolution_ms: (wait_ms / 2.0).max(0.001) })
    }

    /// The sum of some items' own times.
    pub fn sum(&self, items: &[usize]) -> Cost {
        let ms = items.iter().map(|&index| self.costs[index].ms).sum();
        let spread_ms = items.iter().map(|&index| self.costs[index].spread_ms).sum();
        // Unlike a difference, a time that was taken directly is not nothing however much it varies.
        let too_small =
            ms <= self.resolution_ms * (items.len() as f64).sqrt() || self.method == Method::LeaveOut;
        Cost { ms, spread_ms, too_small }
    }

    /// Makes some items' times add up to what they were measured to take together.
    pub fn scale_to(&mut self, items: &[usize], measured: Cost) {
        let factor = measured.ms.max(0.0) / self.sum(items).ms.max(1e-9);
        for &index in items {
            self.costs[index].ms *= factor;
            self.costs[index].spread_ms *= factor;
        }
    }
}

/// What the frame gains when each set of items is left out, as a share of `whole`.
pub fn leave_out(
    frame: &mut LoopedFrame,
    sets: &[&[usize]],
    whole: Cost,
    repeats: Repeats,
) -> Result<Vec<Cost>> {
    let without = |set: &&[usize]| {
        // Later calls may rely on a transfer, such as the one that gives a buffer its size.
        let drawn = set.iter().copied().filter(|&index| frame.survey.items[index].work != Work::Transfer);
        Change::LeaveOut(Selection::of(frame, drawn))
    };
    let changes: Vec<_> = sets.iter().map(without).collect();
    gains(frame, &changes, whole, repeats)
}

/// What the frame gains by each change. The machine's speed drifts, so gains are scaled to a frame that takes `whole`.
pub fn gains(
    frame: &mut LoopedFrame,
    changes: &[Change],
    whole: Cost,
    repeats: Repeats,
) -> Result<Vec<Cost>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let outcomes = compare(frame, changes, repeats)?;
    let scale = whole.ms / outcomes[0].frame.ms.max(1e-9);
    let scaled = |gain: Cost| Cost { ms: gain.ms * scale, spread_ms: gain.spread_ms * scale, ..gain };
    Ok(outcomes[1..].iter().map(|outcome| scaled(outcome.gain)).collect())
}
