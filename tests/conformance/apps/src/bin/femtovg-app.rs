//! Filled and stroked paths, in a window that closes itself. eframe only provides the window.

use eframe::egui;
use femtovg::{Canvas, Color, Paint, Path, renderer::OpenGl};

struct Shapes {
    canvas: Canvas<OpenGl>,
    frame: u32,
}

impl eframe::App for Shapes {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.frame += 1;
        self.canvas.set_size(640, 480, 1.0);
        for shape in 0..80_u8 {
            let [x, y] = [f32::from(shape % 10) * 55.0 + self.frame as f32, f32::from(shape / 10) * 55.0];
            let mut path = Path::new();
            if shape.is_multiple_of(3) {
                path.move_to(x, y);
                path.bezier_to(x + 90.0, y, x - 30.0, y + 60.0, x + 60.0, y + 50.0);
                path.close();
            } else {
                path.rounded_rect(x, y, 60.0, 45.0, 8.0);
            }
            let (from, to) = (Color::rgba(shape * 3, 200, 90, 200), Color::rgba(250, shape * 3, 200, 120));
            self.canvas.fill_path(&path, &Paint::linear_gradient(x, y, x + 60.0, y + 45.0, from, to));
            self.canvas.stroke_path(&path, &Paint::color(Color::white()).with_line_width(2.0));
        }
        self.canvas.flush();
        ui.ctx().request_repaint();
        if self.frame == 60 {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Close);
        }
    }
}

fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([640.0, 480.0]);
    let options = eframe::NativeOptions { viewport, stencil_buffer: 8, ..Default::default() };
    let create = |context: &eframe::CreationContext| -> Result<Box<dyn eframe::App>, _> {
        let loader = context.get_proc_address.clone().ok_or("no GL")?;
        // SAFETY: eframe's context is current.
        let canvas = Canvas::new(unsafe { OpenGl::new_from_function_cstr(|name| loader(name)) }?)?;
        Ok(Box::new(Shapes { canvas, frame: 0 }))
    };
    eframe::run_native("shapes", options, Box::new(create))
}
