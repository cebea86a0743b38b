//! A frame's passes and draws, with their time and pixels.

use egui::{Align2, FontId, Rect, Sense, Ui, pos2, vec2};
use rustc_hash::FxHashSet;

use super::timeline::ORANGE;
use crate::profile::{LoopedFrame, Profile, Row};
use crate::stats::{Grouped, Milliseconds};

const ROW_HEIGHT: f32 = 17.0;

/// A row, with the position of its last call.
struct Node {
    row: Row,
    position: u64,
}

pub struct Tree {
    pub frame: u64,
    pub verdict: String,
    frame_ms: f64,
    /// Each pass with what is in it. A transfer is in none, and stands among them.
    branches: Vec<(Node, Vec<Node>)>,
}

impl Tree {
    pub fn new(profile: Profile, frame: &LoopedFrame) -> Self {
        let node = |row: Row| Node {
            position: row.items.last().map_or(0, |&last| frame.survey.items[last].call.position),
            row,
        };
        let mut branches: Vec<_> = profile.passes.into_iter().map(|pass| (node(pass), Vec::new())).collect();
        branches.sort_by_key(|(pass, _)| pass.row.pass);
        for row in profile.draws.into_iter().chain(profile.other_work) {
            match row.pass {
                Some(pass) => branches[pass - 1].1.push(node(row)),
                None => branches.push((node(row), Vec::new())),
            }
        }
        let overdraw = profile.overdraw.map_or(String::new(), |overdraw| format!(", overdraw {overdraw:.1}"));
        let verdict = format!("Replayed here in {}{overdraw}", Milliseconds(profile.frame_ms));
        Self { frame: profile.frame, verdict, frame_ms: profile.frame_ms, branches }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Call,
    Time,
    Pixels,
    Primitives,
}

impl Order {
    /// Each column's heading and its right edge, from the right of the table.
    const COLUMNS: [(Self, &str, f32); 3] =
        [(Self::Time, "ms", 170.0), (Self::Pixels, "pixels", 90.0), (Self::Primitives, "primitives", 8.0)];

    /// The least comes first.
    fn key(self, row: &Row) -> f64 {
        match self {
            Self::Call => row.call as f64,
            Self::Time => -row.cost.ms,
            Self::Pixels => -(row.pixels.unwrap_or(0) as f64),
            Self::Primitives => -(row.primitives as f64),
        }
    }

    fn cell(self, row: &Row) -> String {
        match self {
            Self::Time if row.cost.too_small => "too small".into(),
            Self::Time => row.cost.to_string(),
            _ if row.draws == 0 => String::new(),
            Self::Pixels => row.pixels.map_or("-".into(), |pixels| Grouped(pixels).to_string()),
            Self::Call | Self::Primitives => Grouped(row.primitives).to_string(),
        }
    }
}

#[derive(Default)]
pub struct TreeView {
    pub order: Order,
    closed: FxHashSet<usize>,
    /// The branch and the leaf of each line, for a frame and an order.
    lines: Vec<(usize, Option<usize>)>,
    lines_are_for: Option<(u64, Order)>,
    /// The selection that has been scrolled to.
    shown: Option<u64>,
}

impl TreeView {
    fn arrange(&mut self, tree: &Tree) {
        let sorted = |rows: Vec<&Row>| {
            let mut order: Vec<_> = (0..rows.len()).collect();
            order.sort_by(|&a, &b| self.order.key(rows[a]).total_cmp(&self.order.key(rows[b])));
            order
        };
        let mut lines = Vec::new();
        for branch in sorted(tree.branches.iter().map(|(node, _)| &node.row).collect()) {
            lines.push((branch, None));
            if !self.closed.contains(&branch) {
                let leaves = sorted(tree.branches[branch].1.iter().map(|node| &node.row).collect());
                lines.extend(leaves.into_iter().map(|leaf| (branch, Some(leaf))));
            }
        }
        (self.lines, self.lines_are_for) = (lines, Some((tree.frame, self.order)));
    }

    fn heading(&mut self, ui: &mut Ui) {
        let (area, _) = ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT + 3.0), Sense::hover());
        let first = (Order::Call, "In order", area.width() - 76.0);
        for (order, name, edge) in [first].into_iter().chain(Order::COLUMNS) {
            let place = Rect::from_min_max(
                pos2(area.right() - edge - 76.0, area.top()),
                pos2(area.right() - edge, area.bottom()),
            );
            if ui
                .put(place, egui::Button::selectable(self.order == order, name))
                .on_hover_text("Sort by this")
                .clicked()
            {
                self.order = order;
            }
        }
    }

    /// Gives the position of the call that is clicked.
    pub fn ui(&mut self, ui: &mut Ui, tree: &Tree, selected: u64) -> Option<u64> {
        self.heading(ui);
        if self.lines_are_for != Some((tree.frame, self.order)) {
            self.arrange(tree);
        }
        let node_at = |(branch, leaf): (usize, Option<usize>)| match leaf {
            Some(leaf) => &tree.branches[branch].1[leaf],
            None => &tree.branches[branch].0,
        };
        ui.spacing_mut().item_spacing.y = 0.0;
        let mut area = egui::ScrollArea::vertical().id_salt(("tree", self.order as u8)).auto_shrink(false);
        if self.shown.replace(selected) != Some(selected)
            && let Some(line) = self.lines.iter().rposition(|&line| node_at(line).position == selected)
        {
            area = area
                .vertical_scroll_offset((line as f32 * ROW_HEIGHT - ui.available_height() / 2.0).max(0.0));
        }
        let (mut clicked, mut toggled) = (None, None);
        area.show_rows(ui, ROW_HEIGHT, self.lines.len(), |ui, visible| {
            for &(branch, leaf) in &self.lines[visible] {
                let Node { row, position } = node_at((branch, leaf));
                let (place, response) =
                    ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
                let (visuals, font) = (ui.visuals(), FontId::proportional(12.5));
                let is_pass = leaf.is_none() && row.pass.is_some();
                if *position == selected && !is_pass {
                    ui.painter().rect_filled(place, 0.0, visuals.widgets.active.bg_fill);
                }
                let [titles, figures] = <[Rect; 2]>::from(place.split_left_right_at_x(place.right() - 270.0));
                let share = (row.cost.ms / tree.frame_ms.max(1e-9)).clamp(0.0, 1.0) as f32;
                let bar = Rect::from_min_size(figures.min, vec2(100.0 * share, ROW_HEIGHT - 1.0));
                ui.painter().rect_filled(bar, 0.0, ORANGE.gamma_multiply(0.45));
                let color = if is_pass { visuals.strong_text_color() } else { visuals.text_color() };
                let mark = if !is_pass {
                    ""
                } else if self.closed.contains(&branch) {
                    "+"
                } else {
                    "–"
                };
                let painter = ui.painter_at(titles);
                painter.text(place.left_center(), Align2::LEFT_CENTER, mark, font.clone(), color);
                let indent = vec2(if leaf.is_some() { 28.0 } else { 16.0 }, 0.0);
                painter.text(
                    place.left_center() + indent,
                    Align2::LEFT_CENTER,
                    &row.title,
                    font.clone(),
                    color,
                );
                for (order, _, edge) in Order::COLUMNS {
                    let at = pos2(place.right() - edge - 4.0, place.center().y);
                    ui.painter().text(at, Align2::RIGHT_CENTER, order.cell(row), font.clone(), color);
                }
                let is_on_mark = response.interact_pointer_pos().is_some_and(|at| at.x < place.left() + 16.0);
                if response
                    .on_hover_ui(|ui| _ = ui.label(format!("{}\n{}", row.title, row.remark()).trim_end()))
                    .clicked()
                {
                    if is_pass && is_on_mark { toggled = Some(branch) } else { clicked = Some(*position) }
                }
            }
        });
        if let Some(branch) = toggled {
            if !self.closed.remove(&branch) {
                self.closed.insert(branch);
            }
            self.arrange(tree);
        }
        // A line that was clicked is in view already.
        self.shown = clicked.or(self.shown);
        clicked
    }
}
