//! `glowscope demo`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;
use glow::HasContext;

use super::{Proxy, Record, outputs, print};
use crate::demo::{Garden, MAX_SPRITES, Rung, Scene};
use crate::export::CsvFile;
use crate::files::FileKind;
use crate::intercept::Profiler;
use crate::overlay::Input;
use crate::overlay::Overlay;
use crate::overlay::{Comparison, Distribution, Setup, Side, change};
use crate::replay::screenshot;
use crate::stats::{Counter, Table, figure};
use crate::surfaces::Surfaces;
use crate::trace::Recording;
use crate::window::{Loader, Show, Stage, Surface};

/// What a run without a window does unless told otherwise.
const HEADLESS_FRAMES: u64 = 600;

/// What is drawn.
#[derive(clap::Args)]
pub struct SceneArguments {
    /// How many sprites there are
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=MAX_SPRITES as i64))]
    pub sprites: u32,
    /// Draw every sprite this many pixels wide and high (at 1280x720), to set how much is rasterised
    #[arg(long, value_name = "PX", value_parser = clap::value_parser!(u16).range(1..=2048))]
    pub sprite_size: Option<u16>,
}

impl SceneArguments {
    pub fn scene(&self) -> Scene {
        Scene::new(self.sprites as usize, self.sprite_size.map(f32::from))
    }
}

/// Draws the garden scene through the proxy, with the overlay
#[derive(clap::Args)]
#[command(after_help = "\
Keys: C cache, B batch, T textures, S switch sides, A alternate, R reset, E export CSV, H hide, Esc quit

Examples:
  glowscope demo --sprites 2000
  glowscope demo --headless --compare
  glowscope demo --headless --frames 30 --optimize cache,batch --csv a.csv --screenshot a.png")]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// How the scene is drawn
    #[arg(long, default_value = "naive", ignore_case = true)]
    renderer: Rung,
    #[command(flatten)]
    proxy: Proxy,
    #[command(flatten)]
    record: Record,
    /// Alternate between the naive renderer unoptimised and these settings (or cache,batch), and print both
    #[arg(long)]
    compare: bool,
    /// Stop after this many frames [default: 600 when headless]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Save the last frame as a PNG file
    #[arg(long, value_name = "FILE")]
    screenshot: Option<PathBuf>,
    /// Paint the overlay when headless too
    #[arg(long)]
    overlay: bool,
    #[command(flatten)]
    stage: Stage,
}

/// What belongs to one GL context.
struct Graphics {
    gl: glow::Context,
    /// Bypasses the proxy, for what is not part of the scene.
    unwrapped: glow::Context,
    garden: Garden,
    overlay: Option<Overlay>,
}

pub struct Demo {
    arguments: Arguments,
    profiler: Profiler,
    /// Stands in for the overlay's when there is none.
    comparison: Comparison,
    graphics: Option<Graphics>,
    csv: Option<CsvFile>,
    recording: Option<Recording>,
    frame: u64,
    surface: Option<Surface>,
    screenshot_taken: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut demo = Demo::new(arguments)?;
    demo.stage().run("glowscope demo", &mut demo)?;
    Ok(ExitCode::SUCCESS)
}

impl Demo {
    pub fn new(mut arguments: Arguments) -> Result<Self> {
        outputs::check(
            &[
                (arguments.proxy.csv.as_deref(), FileKind::Csv),
                (arguments.screenshot.as_deref(), FileKind::Png),
                (arguments.record.record.as_deref(), FileKind::Trace),
            ],
            &[],
        )?;
        arguments.frames = arguments.frames.or(arguments.stage.headless.then_some(HEADLESS_FRAMES));
        let profiler = Profiler::new();
        profiler.set_call_sites(arguments.record.call_sites);
        profiler.set_label(&Rung::Naive.name());
        Ok(Self {
            comparison: Comparison::new(&profiler),
            arguments,
            profiler,
            graphics: None,
            csv: None,
            recording: None,
            frame: 0,
            surface: None,
            screenshot_taken: false,
        })
    }

    pub fn stage(&self) -> Stage {
        self.arguments.stage.clone()
    }

    fn comparison(&mut self) -> &mut Comparison {
        let overlay = self.graphics.as_mut().and_then(|graphics| graphics.overlay.as_mut());
        overlay.map_or(&mut self.comparison, |overlay| &mut overlay.panel.comparison)
    }

    /// Draws the scene and the overlay.
    fn draw(&mut self, surface: Surface) -> Result<()> {
        let Graphics { gl, garden, overlay, .. } = self.graphics.as_mut().context("no context")?;
        let rung = Rung::from_str(&self.profiler.label(), false).map_err(anyhow::Error::msg)?;
        garden.draw(gl, rung, self.frame, surface.size)?;
        self.profiler.end_frame();
        self.frame += 1;
        let Some(overlay) = overlay else {
            self.comparison.update();
            return Ok(());
        };
        let sprites = &mut self.arguments.scene.sprites;
        let most = (*sprites).max(100_000);
        let slider = |ui: &mut egui::Ui| {
            ui.horizontal(|ui| {
                ui.spacing_mut().slider_width = (ui.available_width() - 110.0).max(40.0);
                ui.add(egui::Slider::new(sprites, 1..=most).logarithmic(true).show_value(false));
                ui.label(format!("{sprites} sprites"));
            });
        };
        // SAFETY: the stage keeps the context current.
        unsafe { overlay.paint_with(surface.size, surface.pixels_per_point, slider) };
        if *sprites as usize != garden.sprite_count() {
            garden.set_scene(gl, self.arguments.scene.scene());
            overlay.panel.reset();
        }
        Ok(())
    }

    fn take_screenshot(&mut self, surface: Surface) -> Result<()> {
        self.screenshot_taken = true;
        let Some((path, graphics)) = self.arguments.screenshot.as_ref().zip(self.graphics.as_ref()) else {
            return Ok(());
        };
        // SAFETY: the stage keeps the context current.
        unsafe { screenshot::read(&graphics.unwrapped, surface.size) }.save(path)
    }

    fn summary(&mut self) -> Result<()> {
        let (device, sprites) = (self.profiler.device().unwrap_or_default(), self.arguments.scene.sprites);
        print(format!("{} ({}): {sprites} sprites, {} frames", device.renderer, device.version, self.frame))?;
        let last = self.profiler.last_frame().unwrap_or_default();
        let comparison = self.comparison();
        let [Some(before), Some(after)] = Side::BOTH.map(|side| comparison.samples(side)) else {
            let (asked, sent) = (last.asked, last.sent);
            return print(format!(
                "Last frame: {} draws and {} calls asked, {} and {} sent",
                asked.draws, asked.calls, sent.draws, sent.calls
            ));
        };
        let mut table = Table::default();
        table.row([
            "".into(),
            format!("before: {}", comparison.setup(Side::Before)),
            format!("after: {}", comparison.setup(Side::After)),
            "change".into(),
        ]);
        let mut row = |name: &str, decimals, [before, after]: [Option<f64>; 2]| {
            let change =
                change(before, after).map_or("-".into(), |percent| format!("{:+}%", percent.round() as i64));
            table.row([name.into(), figure(before, decimals), figure(after, decimals), change]);
        };
        let counters: [Counter; 2] = [("draws sent", |sent| sent.draws), ("calls sent", |sent| sent.calls)];
        for (name, count) in counters {
            row(name, 0, [before, after].map(|side| Some(count(&side.latest.sent) as f64)));
        }
        let times: [(&str, [&Distribution; 2]); 2] =
            [("submit", [&before.submit, &after.submit]), ("frame", [&before.frame, &after.frame])];
        for (name, sides) in times {
            for percent in [50.0, 95.0, 99.0] {
                row(&format!("{name} p{percent} ms"), 3, sides.map(|side| side.percentile(percent)));
            }
        }
        row(
            "1% low fps",
            1,
            [before, after].map(|side| side.frame.worst_percent().map(|time| 1000.0 / time)),
        );
        print(format!("{table}\n1% low: the mean rate over the slowest 1% of frames."))
    }
}

impl Show for Demo {
    fn start(&mut self, loader: Loader) -> Result<()> {
        let Arguments { renderer, proxy: Proxy { optimize, .. }, compare, .. } = self.arguments;
        if let (None, Some(path)) = (&self.recording, &self.arguments.record.record) {
            self.recording = Some(self.profiler.record(path, self.arguments.record.options())?);
        }
        // SAFETY: the stage keeps the context current.
        let mut graphics = unsafe {
            let gl = glow::Context::from_loader_function_cstr(self.profiler.wrap(loader));
            let wanted = self.arguments.overlay || !self.arguments.stage.headless;
            let mut overlay = wanted.then(|| Overlay::new(&self.profiler, loader)).transpose()?;
            if let Some(overlay) = &mut overlay {
                overlay.panel.offer_labels(Garden::rungs(&gl).map(Rung::name));
                overlay.panel.vsync_possible = !self.arguments.stage.headless;
            }
            let garden = Garden::new(&gl, self.arguments.scene.scene())?;
            Graphics { gl, unwrapped: glow::Context::from_loader_function_cstr(loader), garden, overlay }
        };
        if let Some(lost) = self.graphics.take() {
            // The user's settings, samples and exports outlive a context.
            graphics.overlay.iter_mut().zip(lost.overlay).for_each(|(new, old)| new.panel = old.panel);
            self.graphics = Some(graphics);
            return Ok(());
        }
        self.graphics = Some(graphics);
        let comparison = self.comparison();
        (comparison.compares_labels, comparison.alternating) = (true, compare);
        comparison.switch_to(Setup { optimize, experiment: None, label: renderer.name().into() });
        if let (None, Some(path)) = (&self.csv, &self.arguments.proxy.csv) {
            self.csv = Some(self.profiler.write_csv(path)?);
        }
        Ok(())
    }

    fn frame(&mut self, _: &mut Surfaces, surface: Surface) -> Result<ControlFlow<()>> {
        self.surface = Some(surface);
        self.draw(surface)?;
        // The profiler has already said why, and a longer run would only lose more.
        let csv_failed = self.csv.as_ref().is_some_and(|csv| csv.error().is_some());
        if Some(self.frame) != self.arguments.frames && !csv_failed {
            return Ok(ControlFlow::Continue(()));
        }
        self.take_screenshot(surface).map(ControlFlow::Break)
    }

    fn input(&mut self, input: Input) {
        self.graphics
            .iter_mut()
            .flat_map(|graphics| &mut graphics.overlay)
            .for_each(|overlay| _ = overlay.input(input));
    }

    fn finish(&mut self) -> Result<()> {
        // A window that was closed has swapped its last frame away, so one more is drawn.
        if let Some(surface) =
            self.surface.filter(|_| self.arguments.screenshot.is_some() && !self.screenshot_taken)
        {
            self.draw(surface)?;
            self.take_screenshot(surface)?;
        }
        // SAFETY: the stage keeps the context current. Waiting lets the last frames have their GPU times.
        self.graphics.iter().for_each(|graphics| unsafe { graphics.unwrapped.finish() });
        self.profiler.flush();
        self.csv.take().map(CsvFile::finish).transpose()?;
        if self.recording.take().map(Recording::finish).transpose()? == Some(0) {
            crate::warn("the trace has no frames, as the demo ended before those asked for");
        }
        self.profiler.last_frame_detail().choice.map(print).transpose()?;
        self.summary()
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, Command};
    use crate::stats::Optimize;
    use crate::surfaces::Format;
    use crate::surfaces::GlApi;

    #[test]
    fn the_demo_keeps_its_settings_and_its_trace_when_its_context_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let trace = folder.path().join("a.gltrace");
        let words = ["glowscope", "demo", "--headless", "--overlay", "--record", trace.to_str().unwrap()];
        let Command::Demo(arguments) = Cli::parse_from(words).command else { unreachable!() };
        let (mut demo, surface) =
            (Demo::new(arguments).unwrap(), Surface { size: [320, 180], pixels_per_point: 1.0 });
        for is_first in [true, false] {
            let mut surfaces = Surfaces::headless(GlApi::Gles, surface.size, Format::USUAL).unwrap();
            demo.start(&surfaces.loader()).unwrap();
            is_first.then(|| demo.input(Input::Key('t')));
            (0..3).for_each(|_| assert!(demo.frame(&mut surfaces, surface).unwrap().is_continue()));
            let last = demo.profiler.last_frame().unwrap();
            assert_eq!(last.optimize, Optimize { cache: false, ..Optimize::ALL });
            assert!(last.sent.draws < last.asked.draws / 10);
            (!is_first).then(|| demo.finish().unwrap());
        }
        let outline = crate::replay::Outline::read(&trace).unwrap();
        assert_eq!((outline.contexts.len(), outline.frames), (2, Some(0..=5)));
    }
}
