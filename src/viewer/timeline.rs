//! Every frame's time as a bar.

use egui::{Align2, Color32, FontId, Rect, Sense, Ui, pos2, vec2};

use super::index::Index;
use crate::budget::percentile;

pub const BLUE: Color32 = Color32::from_rgb(60, 160, 240);
pub const ORANGE: Color32 = Color32::from_rgb(235, 140, 40);
const MAX_BARS: usize = 600;

pub struct Timeline {
    /// The slowest of the frames that each bar stands for, and its time.
    bars: Vec<(usize, f64)>,
    frames_per_bar: usize,
    /// A first frame that loads would flatten all the others, so slower bars are cut off here.
    top: f64,
}

impl Timeline {
    pub fn new(index: &Index) -> Self {
        let frames: Vec<_> = (0..index.frames.len())
            .map(|frame| (frame, index.stat(frame, "frame_ms").unwrap_or(0.0)))
            .collect();
        let frames_per_bar = frames.len().div_ceil(MAX_BARS).max(1);
        let slowest = |group: &[(usize, f64)]| group.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
        let bars: Vec<_> = frames.chunks(frames_per_bar).filter_map(slowest).collect();
        let usual = percentile(&mut bars.iter().map(|bar| bar.1).collect::<Vec<_>>(), 90.0).unwrap_or(0.0);
        Self { bars, frames_per_bar, top: (usual * 2.0).max(1e-3) }
    }

    /// Gives the frame that is clicked or dragged over.
    pub fn ui(&self, ui: &mut Ui, index: &Index, selected: usize) -> Option<usize> {
        let (area, response) =
            ui.allocate_exact_size(vec2(ui.available_width(), 64.0), Sense::click_and_drag());
        let (painter, width) = (ui.painter_at(area), area.width() / self.bars.len().max(1) as f32);
        painter.rect_filled(area, 0.0, ui.visuals().extreme_bg_color);
        for (at, &(_, time)) in self.bars.iter().enumerate() {
            let (left, height) = (
                area.left() + at as f32 * width,
                ((time / self.top).min(1.0) as f32 * area.height()).max(1.0),
            );
            let color = match time > self.top {
                _ if at == selected / self.frames_per_bar => Color32::WHITE,
                true => ORANGE,
                false => BLUE,
            };
            painter.rect_filled(
                Rect::from_min_size(pos2(left, area.bottom() - height), vec2((width - 1.0).max(1.5), height)),
                0.0,
                color,
            );
        }
        let top = format!("{:.1} ms", self.top);
        painter.text(
            area.right_top(),
            Align2::RIGHT_TOP,
            top,
            FontId::proportional(11.0),
            ui.visuals().text_color(),
        );
        let pointer = response.interact_pointer_pos().or(response.hover_pos())?;
        let &(frame, time) = self.bars.get(((pointer.x - area.left()) / width) as usize)?;
        let response =
            response.on_hover_text_at_pointer(format!("frame {}: {time:.2} ms", index.frames[frame].number));
        (response.clicked() || response.dragged()).then_some(frame)
    }
}
