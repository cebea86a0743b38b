//! `glowscope bench`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde::Serialize;

use super::demo::SceneArguments;
use super::{outputs, print};
use crate::demo::{Garden, Rung};
use crate::files::FileKind;
use crate::intercept::Profiler;
use crate::stats::{Counts, DeviceInfo, FrameStats, Optimize, Table};
use crate::surfaces::Surfaces;
use crate::window::{Loader, Show, Stage, Surface};

/// At the start of a turn, the driver's queue and the caches still hold the last contender's work.
const WARM_UP_FRAMES: u32 = 3;
const MIN_TURN_FRAMES: u32 = 3;

/// Measures each rung of the optimisation ladder, and each mode of the proxy, on this device
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  glowscope bench
  glowscope bench --headless --sprites 10000 --sprite-size 8 --json ladder.json")]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// How many turns each contender gets
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Measured frames in a turn [default: 30, or fewer if they take over half a second]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    frames: Option<u32>,
    /// Write the table to this file as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the table to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    stage: Stage,
}

struct Contender {
    rung: Rung,
    optimize: Optimize,
    /// The frame and submit times of each turn, in milliseconds.
    turns: Vec<Vec<[f64; 2]>>,
    sent: Counts,
}

/// One line of the result. Counts are what reached the driver in a frame.
#[derive(Serialize)]
struct Row {
    renderer: String,
    optimize: Optimize,
    draws: u64,
    texture_binds: u64,
    uniform_uploads: u64,
    state_changes: u64,
    calls: u64,
    submit_ms: f64,
    frame_ms: f64,
    p99_ms: f64,
    mean_fps: f64,
    lowest_fps: f64,
    speedup: f64,
    speedup_low: f64,
    speedup_high: f64,
    submit_speedup: f64,
    sprites: u32,
    sprite_size: Option<u16>,
    device: String,
    driver: String,
}

struct Bench {
    arguments: Arguments,
    profiler: Profiler,
    graphics: Option<(glow::Context, Garden)>,
    contenders: Vec<Contender>,
    turn: usize,
    /// The frames of this turn so far, warm-up included, and when its measuring began.
    turn_frames: (u32, Instant),
    progress: ProgressBar,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    outputs::check(
        &[(arguments.csv.as_deref(), FileKind::Csv), (arguments.json.as_deref(), FileKind::Json)],
        &[],
    )?;
    let (stage, profiler) = (arguments.stage.clone(), Profiler::new());
    profiler.set_gpu_timing(false);
    let progress = super::progress(0);
    let mut bench = Bench {
        arguments,
        profiler,
        graphics: None,
        contenders: Vec::new(),
        turn: 0,
        turn_frames: (0, Instant::now()),
        progress,
    };
    stage.run("glowscope bench", &mut bench)?;
    Ok(ExitCode::SUCCESS)
}

impl Bench {
    fn turns(&self) -> usize {
        self.contenders.len() * self.arguments.rounds as usize
    }

    /// Every other round runs backwards, so that a steady drift favours nobody.
    fn contender(&mut self) -> &mut Contender {
        let count = self.contenders.len();
        let (round, place) = (self.turn / count, self.turn % count);
        &mut self.contenders[if round % 2 == 0 { place } else { count - 1 - place }]
    }

    fn record(&mut self, frame: FrameStats) {
        self.turn_frames.0 += 1;
        let Some(measured) = self.turn_frames.0.checked_sub(WARM_UP_FRAMES).filter(|&measured| measured > 0)
        else {
            self.turn_frames.1 = Instant::now();
            return;
        };
        let contender = self.contender();
        if measured == 1 {
            contender.turns.push(Vec::new());
            contender.sent = frame.sent;
        }
        contender.turns.last_mut().into_iter().for_each(|turn| turn.push([frame.frame_ms, frame.cpu_ms]));
        let is_slow = self.arguments.frames.is_none()
            && measured >= MIN_TURN_FRAMES
            && self.turn_frames.1.elapsed().as_millis() > 500;
        if measured == self.arguments.frames.unwrap_or(30) || is_slow {
            self.turn += 1;
            self.turn_frames.0 = 0;
            self.progress.inc(1);
        }
    }

    fn row(&self, contender: &Contender, device: &DeviceInfo) -> Row {
        let all = |which: usize| sorted(contender.turns.iter().flatten().map(|times| times[which]));
        // Each turn is held against the naive turn of the same round.
        let speedups = |which: usize| {
            let median =
                |turn: &Vec<[f64; 2]>| percentile(&sorted(turn.iter().map(|times| times[which])), 0.5);
            sorted(
                self.contenders[0]
                    .turns
                    .iter()
                    .zip(&contender.turns)
                    .map(|(naive, turn)| median(naive) / median(turn)),
            )
        };
        let (frames, frame_speedups) = (all(0), speedups(0));
        Row {
            renderer: contender.rung.name(),
            optimize: contender.optimize,
            draws: contender.sent.draws,
            texture_binds: contender.sent.texture_binds,
            uniform_uploads: contender.sent.uniform_uploads,
            state_changes: contender.sent.state_changes,
            calls: contender.sent.calls,
            submit_ms: percentile(&all(1), 0.5),
            frame_ms: percentile(&frames, 0.5),
            p99_ms: percentile(&frames, 0.99),
            mean_fps: 1000.0 * frames.len() as f64 / frames.iter().sum::<f64>(),
            lowest_fps: 1000.0 / percentile(&frames, 1.0),
            speedup: percentile(&frame_speedups, 0.5),
            speedup_low: percentile(&frame_speedups, 0.0),
            speedup_high: percentile(&frame_speedups, 1.0),
            submit_speedup: percentile(&speedups(1), 0.5),
            sprites: self.arguments.scene.sprites,
            sprite_size: self.arguments.scene.sprite_size,
            device: device.renderer.clone(),
            driver: device.version.clone(),
        }
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

/// By nearest rank.
fn percentile(sorted: &[f64], share: f64) -> f64 {
    sorted[((share * sorted.len() as f64).ceil() as usize).max(1) - 1]
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::default();
    table.row(["", "", "texture", "uniform", "state", "submit", "submit", "mean", "lowest", "p99", "frame"]);
    table.row([
        "renderer", "draws", "binds", "uploads", "changes", "ms", "speed-up", "fps", "fps", "ms", "speed-up",
        "(spread)",
    ]);
    for row in rows {
        let name = if row.optimize == Optimize::OFF {
            row.renderer.clone()
        } else {
            format!("{}, proxy {}", row.renderer, row.optimize)
        };
        let verdict = match row {
            Row { speedup_high: ..1.0, .. } => "slower",
            _ if row.speedup_low < 1.0 => "within noise",
            _ => "",
        };
        let counts = [row.draws, row.texture_binds, row.uniform_uploads, row.state_changes]
            .map(|count| count.to_string());
        let figures = [
            format!("{:.3}", row.submit_ms),
            format!("{:.2}x", row.submit_speedup),
            format!("{:.1}", row.mean_fps),
            format!("{:.1}", row.lowest_fps),
            format!("{:.3}", row.p99_ms),
            format!("{:.2}x", row.speedup),
            format!("({:.2}-{:.2})", row.speedup_low, row.speedup_high),
            verdict.into(),
        ];
        table.row([name].into_iter().chain(counts).chain(figures));
    }
    table
}

impl Show for Bench {
    fn start(&mut self, loader: Loader) -> Result<()> {
        // SAFETY: the stage keeps the context current.
        let (gl, garden) = unsafe {
            let gl = glow::Context::from_loader_function_cstr(self.profiler.wrap(loader));
            let garden = Garden::new(&gl, self.arguments.scene.scene())?;
            (gl, garden)
        };
        let rungs = Garden::rungs(&gl).map(|rung| (rung, Optimize::OFF));
        let proxied = [Optimize::CACHE, Optimize::BATCH, Optimize::CACHE_AND_BATCH, Optimize::ALL]
            .map(|optimize| (Rung::Naive, optimize));
        self.contenders = rungs
            .chain(proxied)
            .map(|(rung, optimize)| Contender { rung, optimize, turns: Vec::new(), sent: Counts::default() })
            .collect();
        (self.turn, self.turn_frames.0, self.graphics) = (0, 0, Some((gl, garden)));
        self.progress.set_length(self.turns() as u64);
        Ok(())
    }

    fn frame(&mut self, _: &mut Surfaces, surface: Surface) -> Result<ControlFlow<()>> {
        let Contender { rung, optimize, .. } = *self.contender();
        self.profiler.set_optimize(optimize);
        // Every contender draws the same frames in a round.
        let number = (self.turn / self.contenders.len()) as u64 * 100 + u64::from(self.turn_frames.0);
        let (gl, garden) = self.graphics.as_mut().context("no context")?;
        garden.draw(gl, rung, number, surface.size)?;
        self.profiler.end_frame();
        self.record(self.profiler.last_frame().context("no frame has ended")?);
        Ok(if self.turn == self.turns() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn finish(&mut self) -> Result<()> {
        self.progress.finish_and_clear();
        ensure!(self.turn == self.turns(), "the window was closed before the benchmark ended");
        let device = self.profiler.device().unwrap_or_default();
        let rows: Vec<_> = self.contenders.iter().map(|contender| self.row(contender, &device)).collect();
        let Arguments { scene, rounds, csv, json, stage, .. } = &self.arguments;
        let size = scene.sprite_size.map_or(String::new(), |side| format!(" of {side} px"));
        print(format!(
            "{}\n{}\n{} sprites{size}, {}x{}, {rounds} rounds\n",
            device.renderer, device.version, scene.sprites, stage.size[0], stage.size[1]
        ))?;
        print(table(&rows))?;
        print(
            "\nCounts are what the driver got in a frame. Speed-ups are against naive: the median round, then the worst and best.",
        )?;
        let mut as_csv = csv::Writer::from_writer(Vec::new());
        for row in &rows {
            as_csv.serialize(row)?;
        }
        let outputs = [
            (csv, FileKind::Csv, as_csv.into_inner()?),
            (json, FileKind::Json, serde_json::to_vec_pretty(&rows)?),
        ];
        for (path, kind, bytes) in outputs {
            if let Some(path) = path {
                crate::files::write(path, kind, &bytes)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(())
    }
}
