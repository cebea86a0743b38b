//! A busy UI that closes itself.

use eframe::egui;

fn main() -> eframe::Result {
    let mut frame = 0_u32;
    eframe::run_ui_native("busy", Default::default(), move |ui, _| {
        frame += 1;
        for window in 0..8 {
            egui::Window::new(format!("Window {window}")).default_pos([window as f32 * 60.0, window as f32 * 45.0]).show(ui.ctx(), |ui| {
                ui.add(egui::ProgressBar::new(frame as f32 / 60.0).show_percentage());
                egui::ScrollArea::vertical().max_height(80.0).show(ui, |ui| {
                    (0..20).for_each(|row| _ = ui.checkbox(&mut (frame + row).is_multiple_of(7), format!("Row {row}")));
                });
            });
        }
        ui.ctx().request_repaint();
        if frame == 60 {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Close);
        }
    })
}
