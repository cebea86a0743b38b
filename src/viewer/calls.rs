//! The list of calls. It scrolls by row number, as egui's own scrolling loses precision after a million rows.

use egui::{Align2, FontId, Rect, Sense, Ui, pos2, vec2};

use super::index::Index;
use super::timeline::{BLUE, ORANGE};

const ROW_HEIGHT: f32 = 16.0;
const BAR_WIDTH: f32 = 12.0;

#[derive(Default)]
pub struct CallList {
    top: f64,
    /// How far it is scrolled sideways, and the width of the longest row in view.
    left: f32,
    widest: f32,
    /// The selection that has been scrolled to.
    pub shown: Option<u64>,
}

impl CallList {
    fn scroll_sideways(&mut self, ui: &mut Ui, list: Rect, bar: Rect) {
        let most = (std::mem::take(&mut self.widest) - list.width()).max(0.0);
        if let Some(pointer) =
            ui.interact(bar, ui.scope_id().with("low bar"), Sense::drag()).interact_pointer_pos()
        {
            self.left = (pointer.x - bar.left()) / bar.width() * most;
        }
        if ui.rect_contains_pointer(list) {
            self.left -= ui.input(|input| input.smooth_scroll_delta.x);
        }
        self.left = self.left.clamp(0.0, most);
        if most > 0.0 {
            let thumb = pos2(bar.left() + self.left / most * (bar.width() - 48.0), bar.top());
            ui.painter().rect_filled(bar, 0.0, ui.visuals().extreme_bg_color);
            ui.painter().rect_filled(
                Rect::from_min_size(thumb, vec2(48.0, BAR_WIDTH)),
                3.0,
                ui.visuals().weak_text_color(),
            );
        }
    }

    /// Shows every call, or those at the positions in `only`. Gives the one that is clicked.
    pub fn ui(&mut self, ui: &mut Ui, index: &mut Index, only: Option<&[u64]>, selected: u64) -> Option<u64> {
        let (area, _) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
        let (area, low_bar) = area.split_top_bottom_at_y(area.bottom() - BAR_WIDTH);
        let (list, bar) = area.split_left_right_at_x(area.right() - BAR_WIDTH);
        self.scroll_sideways(ui, list, low_bar);
        let (rows, visible) = (
            only.map_or(index.calls, |only| only.len() as u64),
            f64::from(area.height() / ROW_HEIGHT).floor(),
        );
        let last_top = (rows as f64 - visible).max(0.0);
        let selected_row =
            only.map_or(selected, |only| only.partition_point(|&at| at < selected) as u64) as f64;
        if self.shown.replace(selected) != Some(selected)
            && !(self.top..self.top + visible - 1.0).contains(&selected_row)
        {
            self.top = selected_row - visible / 2.0;
        }
        if let Some(pointer) =
            ui.interact(bar, ui.scope_id().with("bar"), Sense::drag()).interact_pointer_pos()
        {
            self.top = f64::from((pointer.y - bar.top()) / bar.height()) * last_top;
        }
        if ui.rect_contains_pointer(area) {
            self.top -= f64::from(ui.input(|input| input.smooth_scroll_delta.y) / ROW_HEIGHT);
        }
        self.top = self.top.clamp(0.0, last_top);
        let (painter, visuals) = (ui.painter_at(list), ui.visuals().clone());
        let thumb = bar.top() + (self.top / last_top.max(1.0)) as f32 * (bar.height() - 24.0);
        ui.painter().rect_filled(bar, 0.0, visuals.extreme_bg_color);
        ui.painter().rect_filled(
            Rect::from_min_size(pos2(bar.left(), thumb), vec2(BAR_WIDTH, 24.0)),
            3.0,
            visuals.weak_text_color(),
        );
        let response = ui.interact(list, ui.scope_id().with("list"), Sense::CLICK);
        let (click, mut clicked) = (response.interact_pointer_pos().filter(|_| response.clicked()), None);
        for (line, row) in (self.top as u64..rows).take(visible as usize + 1).enumerate() {
            let position = only.map_or(row, |only| only[row as usize]);
            let place = Rect::from_min_size(
                list.min + vec2(0.0, line as f32 * ROW_HEIGHT),
                vec2(list.width(), ROW_HEIGHT),
            );
            let call = index.row(position);
            if position == selected {
                painter.rect_filled(place, 0.0, visuals.widgets.active.bg_fill);
            }
            if only.is_none() && index.frame_at(position + 1) != index.frame_at(position) {
                painter.hline(place.x_range(), place.bottom() - 0.5, (1.0, visuals.text_color()));
            }
            let color = match call {
                _ if call.synthetic => visuals.weak_text_color(),
                _ if call.is_draw => BLUE,
                _ if call.redundant => ORANGE,
                _ => visuals.text_color(),
            };
            let start = place.left_center() - vec2(self.left, 0.0);
            let drawn = painter.text(start, Align2::LEFT_CENTER, call.text, FontId::monospace(11.5), color);
            self.widest = self.widest.max(drawn.width());
            clicked = clicked.or(click.filter(|&at| place.contains(at)).map(|_| position));
        }
        clicked
    }
}
