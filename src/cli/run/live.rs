//! The panel in a window of its own, steering another process.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result};
use glow::HasContext;
use winit::event_loop::EventLoop;

use super::collector::Collector;
use super::program::Program;
use crate::overlay::{Input, Overlay};
use crate::preload::protocol::Order;
use crate::stats::{Experiment, Optimize};
use crate::surfaces::Surfaces;
use crate::window::{Loader, Show, Stage, Surface};

/// The panel shares the device with the program that is being timed.
const REST: Duration = Duration::from_millis(40);

struct Live<'a> {
    collector: &'a Collector,
    program: &'a mut Program,
    graphics: Option<(glow::Context, Overlay)>,
    sent: Optimize,
    sent_experiment: Option<Experiment>,
}

/// Returns when the program ends, or the window is closed.
pub fn show(events: EventLoop<()>, collector: &Collector, program: &mut Program) -> Result<()> {
    let stage = Stage { headless: false, api: None, size: [382, 720], vsync: false, exact_format: None };
    let mut live = Live {
        collector,
        program,
        graphics: None,
        sent: collector.profiler().optimize(),
        sent_experiment: None,
    };
    crate::window::run(events, &stage, "glowscope live", &mut live)
}

impl Show for Live<'_> {
    fn start(&mut self, loader: Loader) -> Result<()> {
        // SAFETY: the stage keeps the context current, and the mirror has no context to disturb.
        self.graphics = Some(unsafe {
            (
                glow::Context::from_loader_function_cstr(loader),
                Overlay::new(self.collector.profiler(), loader)?,
            )
        });
        if let Some((_, overlay)) = &mut self.graphics {
            overlay.panel.can_record = false;
        }
        Ok(())
    }

    fn frame(&mut self, _: &mut Surfaces, surface: Surface) -> Result<ControlFlow<()>> {
        std::thread::sleep(REST);
        let (gl, overlay) = self.graphics.as_mut().context("no context")?;
        // SAFETY: the stage keeps the context current.
        unsafe {
            gl.clear_color(0.1, 0.1, 0.1, 1.0);
            gl.clear(glow::COLOR_BUFFER_BIT);
            overlay.paint(surface.size, surface.pixels_per_point);
        }
        let wanted = self.collector.profiler().optimize();
        if std::mem::replace(&mut self.sent, wanted) != wanted {
            self.collector.send(Order::Optimize(wanted));
        }
        let experiment = self.collector.profiler().experiment();
        if std::mem::replace(&mut self.sent_experiment, experiment) != experiment {
            self.collector.send(Order::Experiment(experiment));
        }
        let frames = std::mem::take(&mut self.collector.profiler().history().frames_to_analyze);
        if frames > 0 {
            self.collector.send(Order::Analyze(frames));
        }
        Ok(ControlFlow::Continue(()))
    }

    fn input(&mut self, input: Input) {
        if let Some((_, overlay)) = &mut self.graphics {
            overlay.input(input);
        }
    }

    fn is_done(&mut self) -> bool {
        self.program.is_over(self.collector)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
