//! Renderers that were not written for the proxy.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use glowscope::{FrameStats, GlApi, Profiler};

use crate::raw::Gl;
use crate::session::{MODES, headless};

const SIZE: [u32; 2] = [480, 360];
const FRAMES: u32 = 4;

type Loader<'a> = &'a mut dyn FnMut(&CStr) -> *const c_void;

/// Compares each frame natively and in every mode, and gives the last with every optimisation on.
fn same_pixels(api: GlApi, render: impl Fn(Loader, &mut dyn FnMut())) -> FrameStats {
    let run = |mode: Option<_>| {
        let (context, profiler, mut pictures) = (headless(api, SIZE), Profiler::new(), Vec::new());
        let unwrapped = Gl::load(context.loader());
        profiler.set_optimize(mode.unwrap_or_default());
        let mut end_frame = || {
            profiler.end_frame();
            pictures.push((unwrapped.pixels(SIZE), unwrapped.GetError()));
        };
        match mode {
            Some(_) => render(&mut crate::session::wrap(&profiler, context.loader()), &mut end_frame),
            None => render(&mut context.loader(), &mut end_frame),
        }
        (pictures, profiler.last_frame().unwrap())
    };
    let (native, _) = run(None);
    assert!(
        native.last().unwrap().0.chunks(4).collect::<std::collections::HashSet<_>>().len() > 100,
        "the picture is nearly blank"
    );
    let checked = MODES.map(|mode| {
        let (pictures, last) = run(Some(mode));
        assert!(pictures == native, "{api:?} differs with {mode}");
        last
    });
    checked.into_iter().next_back().unwrap()
}

fn busy_ui(ui: &mut egui::Ui, frame: u32) {
    for window in 0..6 {
        let position = [window as f32 * 55.0, window as f32 * 30.0];
        egui::Window::new(format!("Window {window}")).default_pos(position).show(ui.ctx(), |ui| {
            ui.add(egui::ProgressBar::new(frame as f32 / FRAMES as f32).show_percentage());
            ui.add(egui::Slider::new(&mut (frame + window), 0..=20));
            egui::ScrollArea::vertical().max_height(50.0).show(ui, |ui| {
                (0..20).for_each(|row| _ = ui.checkbox(&mut (row % 2 == 0), format!("Row {row}")))
            });
            egui::color_picker::color_picker_color32(
                ui,
                &mut egui::Color32::from_rgb(200, 40 * window as u8, 90),
                egui::color_picker::Alpha::OnlyBlend,
            );
        });
    }
}

#[test]
fn egui_paints_the_same_in_every_mode() {
    for api in [GlApi::Gles, GlApi::Core] {
        let last = same_pixels(api, |loader, end_frame| {
            let gl = Arc::new(unsafe { glow::Context::from_loader_function_cstr(loader) });
            let (mut painter, egui) =
                (egui_glow::Painter::new(gl, "", None, true).unwrap(), egui::Context::default());
            for frame in 0..FRAMES {
                let screen_rect =
                    Some(egui::Rect::from_min_size(egui::Pos2::ZERO, SIZE.map(|side| side as f32).into()));
                let mut output = egui.run_ui(
                    egui::RawInput { screen_rect, time: Some(frame.into()), ..Default::default() },
                    |ui| busy_ui(ui, frame),
                );
                painter.clear(SIZE, [0.1, 0.1, 0.2, 1.0]);
                painter.paint_and_update_textures(
                    SIZE,
                    1.0,
                    &egui.tessellate(output.shapes, 1.0),
                    &mut output.textures_delta,
                );
                end_frame();
            }
            painter.destroy();
        });
        assert!(last.asked.draws >= 12 && last.sent.texture_binds < last.asked.texture_binds, "{last:?}");
    }
}

#[test]
fn femtovg_paints_the_same_in_every_mode() {
    use femtovg::{Canvas, Color, Paint, Path, renderer::OpenGl};
    for api in [GlApi::Gles, GlApi::Compat] {
        let last = same_pixels(api, |loader, end_frame| {
            let mut canvas = Canvas::new(unsafe { OpenGl::new_from_function_cstr(loader) }.unwrap()).unwrap();
            canvas.set_size(SIZE[0], SIZE[1], 1.0);
            for frame in 0..FRAMES {
                canvas.clear_rect(0, 0, SIZE[0], SIZE[1], Color::rgb(20, 30, 40));
                for shape in 0..60_u8 {
                    let [x, y] =
                        [f32::from(shape % 10) * 45.0 + frame as f32 * 3.3, f32::from(shape / 10) * 55.0];
                    let mut path = Path::new();
                    if shape % 3 == 0 {
                        path.move_to(x, y);
                        path.bezier_to(x + 90.0, y, x - 30.0, y + 60.0, x + 60.0, y + 50.0);
                        path.close();
                    } else {
                        path.rounded_rect(x, y, 60.0, 45.0, 8.0);
                    }
                    let (from, to) =
                        (Color::rgba(shape * 4, 200, 90, 200), Color::rgba(250, shape * 3, 200, 120));
                    canvas.fill_path(&path, &Paint::linear_gradient(x, y, x + 60.0, y + 45.0, from, to));
                    canvas.stroke_path(&path, &Paint::color(Color::white()).with_line_width(2.0));
                }
                canvas.flush();
                end_frame();
            }
        });
        assert!(last.asked.draws >= 120 && last.sent.calls < last.asked.calls, "{last:?}");
    }
}
