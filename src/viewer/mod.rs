//! A window onto a trace: its frames, its calls, and the state and the picture at any draw.

mod calls;
mod index;
mod inspect;
mod measured;
mod picture;
mod search;
mod state;
mod timeline;
mod tree;
mod ui;
mod views;
mod worker;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use winit::event::WindowEvent;
use winit::window::Window;

use crate::surfaces::Surfaces;
use crate::window::{Loader, Show, Stage, Surface};
use ui::Viewer;

/// Runs egui in the stage's window.
struct App {
    viewer: Viewer,
    egui: egui::Context,
    painter: Option<egui_glow::Painter>,
    events: Option<egui_winit::State>,
    input: egui::RawInput,
    repaint_at: Option<Instant>,
}

/// Shows the trace until the window is closed. It starts at the end of `frame`, or of the slowest one.
pub fn open(trace: &Path, frame: Option<u64>) -> Result<()> {
    let egui = egui::Context::default();
    egui.set_theme(egui::Theme::Dark);
    egui.all_styles_mut(|style| {
        style.visuals.widgets.noninteractive.fg_stroke.color = egui::Color32::from_gray(200)
    });
    let viewer = Viewer::open(trace, frame)?;
    let mut app =
        App { viewer, egui, painter: None, events: None, input: Default::default(), repaint_at: None };
    let stage = Stage { headless: false, api: None, size: [1280, 800], vsync: true, exact_format: None };
    crate::window::run(crate::window::connect()?, &stage, "glowscope view", &mut app)
}

impl Show for App {
    fn start(&mut self, loader: Loader) -> Result<()> {
        // SAFETY: the stage keeps the context current.
        let gl = Arc::new(unsafe { glow::Context::from_loader_function_cstr(loader) });
        self.painter =
            Some(egui_glow::Painter::new(gl, "", None, false).map_err(|error| anyhow::anyhow!("{error}"))?);
        Ok(())
    }

    fn window_event(&mut self, window: &Window, event: &WindowEvent) -> bool {
        let most_pixels = self.painter.as_ref().map(egui_glow::Painter::max_texture_side);
        let events = self.events.get_or_insert_with(|| {
            egui_winit::State::new(self.egui.clone(), egui::ViewportId::ROOT, window, None, None, most_pixels)
        });
        if *event == WindowEvent::RedrawRequested {
            self.input = events.take_egui_input(window);
            return false;
        }
        self.repaint_at = Some(Instant::now());
        events.on_window_event(window, event).consumed
    }

    fn frame(&mut self, _: &mut Surfaces, surface: Surface) -> Result<ControlFlow<()>> {
        let mut output = self.egui.run_ui(std::mem::take(&mut self.input), |ui| self.viewer.ui(ui));
        let delay = output.viewport_output.values().map(|viewport| viewport.repaint_delay).min();
        self.repaint_at = Instant::now().checked_add(delay.unwrap_or(Duration::MAX));
        let (painter, scale) = (self.painter.as_mut().context("no context")?, output.pixels_per_point);
        let primitives = self.egui.tessellate(output.shapes, scale);
        painter.clear(surface.size, [0.0, 0.0, 0.0, 1.0]);
        painter.paint_and_update_textures(surface.size, scale, &primitives, &mut output.textures_delta);
        Ok(ControlFlow::Continue(()))
    }

    fn wants_frame(&self) -> bool {
        self.repaint_at.is_some_and(|time| time <= Instant::now())
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(painter) = &mut self.painter {
            painter.destroy();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::index::Index;
    use super::worker::Worker;
    use super::*;

    fn answer<Q: Clone + PartialEq + Send + 'static, A: Send + 'static>(
        worker: &mut Worker<Q, A>,
        question: Q,
    ) -> A {
        while !worker.ask(question.clone()) {
            std::thread::sleep(Duration::from_millis(1));
        }
        worker.answer.take().unwrap().unwrap()
    }

    #[test]
    fn the_calls_state_and_picture_are_those_at_the_selected_draw() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("traces/demo-naive.gltrace");
        let (mut index, outline, shortcuts) = Index::read(&path).unwrap();
        let outline = Arc::new(outline);
        let (last, size) = (index.end_of(2), index.frames[2].size);
        let before = index.draw_before(last);

        let draws = answer(&mut search::start(path.clone()), "TRIANGLES gldraw".into());
        assert!(
            draws.len() == 1500 && draws.ends_with(&[before.unwrap(), last]) && index.row(draws[7]).is_draw
        );

        let state = answer(&mut state::start(path.clone(), outline.clone()), (before, last));
        let changed = state.iter().find(|item| item.is_changed).unwrap();
        assert!(
            changed.name.contains("u_transform")
                && index.row(changed.set_at).text.contains("glUniformMatrix4fv")
        );
        assert!(state.iter().any(|item| item.name == "GL_BLEND" && !item.is_changed));

        let mut quick = picture::start(path.clone(), outline.clone(), shortcuts);
        let mut whole = picture::start(path, outline, Default::default());
        let pictures = [last, draws[1100], draws[1200]].map(|at| {
            [&mut quick, &mut whole].map(|worker| {
                answer(worker, picture::Question { position: at, size, wants_depth: false, inspected: None })
                    .picture
            })
        });
        assert!(pictures.iter().all(|[quick, whole]| quick == whole));
        assert!(pictures[0][0] != pictures[2][0] && pictures[1][0] != pictures[2][0]);
    }
}
